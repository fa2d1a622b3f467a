# Each file is a program that tests the shared library through tutti.h, in each of the places that it has worlds for.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
    get_filename_component(file ${source} NAME_WE)
    string(REPLACE test_ api_ name ${file})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support tutti)
    add_world_test(${name} local ${name})
    if(NOT name MATCHES "_(alone|scale)$")
        add_world_test(${name} ucx ${name})
        add_world_test(${name} hosts ${name})
        # Sanitizers meet UCX and separate hosts in the programs that use them hardest.
        if(NOT name MATCHES "_(oracle|messages|death)$")
            set_tests_properties(${name}.ucx ${name}.hosts PROPERTIES LABELS plain-only)
        endif()
    endif()
endforeach()

add_executable(api_typed typed.c)
target_link_libraries(api_typed PRIVATE tutti)
add_test(NAME api_typed COMMAND api_typed)
add_test(NAME api_typed.compilers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/typed.sh ${PROJECT_SOURCE_DIR}/include $<TARGET_FILE:tutti>)
set_tests_properties(api_scale.local api_typed.compilers PROPERTIES LABELS plain-only)
