# The command, and a library to preload, whose alltoall moves nothing: the benchmarks must notice.
file(GLOB command_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.c)
add_executable(tutti_faulty faulty.c ${command_sources})
target_link_libraries(tutti_faulty PRIVATE tutti_static tutti_inner)
target_link_options(tutti_faulty PRIVATE LINKER:--allow-multiple-definition)
add_library(faulty MODULE faulty.c)
target_link_libraries(faulty PRIVATE tutti_inner)
set_target_properties(tutti_faulty PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(stuck stuck.c)
target_link_libraries(stuck PRIVATE tutti)

file(GLOB scripts CONFIGURE_DEPENDS test_*.sh)
foreach(script ${scripts})
    get_filename_component(name ${script} NAME_WE)
    string(REGEX REPLACE ^test_ cli_ name ${name})
    add_test(NAME ${name} COMMAND bash ${script})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
        ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}"
        ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
set_tests_properties(cli_contest cli_contest_hosts PROPERTIES LABELS plain-only RESOURCE_LOCK timers)
