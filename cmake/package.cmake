# The Debian package that `cpack` makes of everything that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tutti project")
set(CPACK_PACKAGE_DESCRIPTION "Allreduce, alltoall and the rest, as a C library with its headers,
the tutti command, and layers for programs that use other interfaces.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The static library's dependencies, and what is loaded on request.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libhwloc-dev, libsodium-dev, libucx0, libpmix2")
file(WRITE ${PROJECT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian-layout.cmake)
include(CPack)
