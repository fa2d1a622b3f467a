# Joining and the control links, in worlds of processes, through the inner headers.
foreach(name joining overlay)
    add_executable(boot_${name} test_${name}.c)
    target_link_libraries(boot_${name} PRIVATE test_support tutti_static tutti_inner)
    add_world_test(boot_${name} local boot_${name})
    add_world_test(boot_${name} hosts boot_${name})
endforeach()
