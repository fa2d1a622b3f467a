pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Each file in unit/ is a program that tests one floor through its inner headers.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE tutti_static tutti_inner PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# Every other folder brings its own rules.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
