add_library(nccl_client OBJECT client.c matrix.c)
target_link_libraries(nccl_client PUBLIC test_support tutti_nccl tutti)
# An RPATH, so that NVIDIA's library on the library path is not tested instead.
target_link_options(nccl_client INTERFACE LINKER:--disable-new-dtags)

foreach(name values calls comms failures system)
    add_executable(nccl_${name} test_${name}.c)
    target_link_libraries(nccl_${name} PRIVATE nccl_client test_support)
    add_world_test(nccl_${name} local nccl_${name})
    add_world_test(nccl_${name} hosts nccl_${name})
    set_tests_properties(nccl_${name}.hosts PROPERTIES LABELS plain-only)
endforeach()

# Without the stand-in, tests/device says that it is missing.
if(TARGET cuda_stand_in)
    add_executable(nccl_device test_device.c ../device/gpu.c)
    target_include_directories(nccl_device SYSTEM PRIVATE ${TUTTI_CUDA_HEADERS})
    target_link_libraries(nccl_device PRIVATE nccl_client test_support -L${PROJECT_BINARY_DIR}/stand-in -lcuda)
    add_dependencies(nccl_device cuda_stand_in)
    add_world_test(nccl_device local nccl_device)
    set_tests_properties(nccl_device.local PROPERTIES LABELS plain-only
        ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/stand-in)
endif()

add_test(NAME nccl_abi COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_abi.sh $<TARGET_OBJECTS:test_support>
         COMMAND_EXPAND_LISTS)
add_test(NAME nccl_installed COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_installed.sh)
set_tests_properties(nccl_abi nccl_installed PROPERTIES LABELS plain-only TIMEOUT 600 SKIP_RETURN_CODE 77
                     ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}")
set_tests_properties(nccl_installed PROPERTIES RESOURCE_LOCK timers)
