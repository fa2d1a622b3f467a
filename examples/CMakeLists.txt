foreach(name hello one_thread transpose elastic)
    add_executable(example_${name} ${name}.c)
    target_link_libraries(example_${name} PRIVATE tutti::tutti)
endforeach()

# Runs a command that must end well and print the pattern.
function(add_example name pattern)
    add_test(NAME example_${name} COMMAND sh -c "\"$@\" && echo ended well" sh ${ARGN})
    set_tests_properties(example_${name} PROPERTIES TIMEOUT 120 ENVIRONMENT TUTTI_TRANSPORT=shm
                                                    PASS_REGULAR_EXPRESSION "${pattern}.*ended well")
endfunction()

set(run $<TARGET_FILE:tutti_command> run)
add_example(hello "rank 3 of 4: the sum is 10" ${run} -n 4 $<TARGET_FILE:example_hello>)
add_example(hello_alone "rank 0 of 1: the sum is 1" $<TARGET_FILE:example_hello>)
add_example(one_thread "rank 3 has 6 60" $<TARGET_FILE:example_one_thread>)
add_example(transpose "row-major: 0 wrong.*column-major: 0 wrong" ${run} -n 3 $<TARGET_FILE:example_transpose>)
add_example(elastic "3 ranks go on.*4 ranks again.*converged" $<TARGET_FILE:example_elastic>)
