# find_package(tutti) gives tutti::tutti. With COMPONENTS static it also finds what tutti::tutti_static links.
if("static" IN_LIST tutti_FIND_COMPONENTS)
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
    find_dependency(PkgConfig)
    pkg_check_modules(tutti_dependencies REQUIRED IMPORTED_TARGET hwloc libsodium)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/tutti-targets.cmake)
