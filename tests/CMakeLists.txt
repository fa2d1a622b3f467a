pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Runs a program with its arguments as the test NAME.PLACE. In the place `hosts` it has four separate hosts.
function(add_world_test name place program)
    if(place STREQUAL hosts)
        set(launcher ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run 4)
    endif()
    add_test(NAME ${name}.${place} COMMAND ${launcher} $<TARGET_FILE:${program}> ${place} ${ARGN})
    set_tests_properties(${name}.${place} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
    if(place STREQUAL ucx)
        # The TCP transport of Debian 12's UCX 1.13 asserts when a peer leaves while connecting: prefer conda-forge's.
        set_tests_properties(${name}.${place} PROPERTIES ENVIRONMENT_MODIFICATION
                             LD_LIBRARY_PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/peers/openmpi/lib)
    endif()
endfunction()

# Each file in unit/ is a program that tests one floor through its inner headers.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE tutti_static tutti_inner PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# Every other folder brings its own rules.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
