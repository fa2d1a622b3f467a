# Programs on CUDA buffers. CTest runs them against a stand-in for the driver, and the target test-gpu on real GPUs.
get_target_property(image tutti_kernels CUDA_IMAGE)
if(image)
    file(REAL_PATH ${TUTTI_NVCC} nvcc)
    get_filename_component(nvcc_folder ${nvcc} DIRECTORY)
    find_path(TUTTI_CUDA_HEADERS cuda.h HINTS ${nvcc_folder}/../include)
endif()
if(NOT image OR NOT TUTTI_CUDA_HEADERS)
    add_test(NAME device COMMAND sh -c "echo 'there is no CUDA toolkit'; [ \"$CI\" = true ] || exit 77; exit 1")
    set_tests_properties(device PROPERTIES SKIP_RETURN_CODE 77)
    add_custom_target(test-gpu COMMAND ${CMAKE_COMMAND} -E echo "This needs nvcc 11.8 or later, and its cuda.h." COMMAND false)
    return()
endif()

set(stand_in_folder ${PROJECT_BINARY_DIR}/stand-in)
file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
add_library(cuda_stand_in SHARED ${sources})
target_include_directories(cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cuda_stand_in SYSTEM PRIVATE ${TUTTI_CUDA_HEADERS})
target_compile_definitions(cuda_stand_in PRIVATE COMPILES_PTX=$<NOT:$<BOOL:${TUTTI_CUDA_ARCHITECTURES}>>)
target_link_libraries(cuda_stand_in PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
# It checks its own addresses, and sanitizers would take minutes to compile it.
set_source_files_properties(driver/kernels.c PROPERTIES COMPILE_OPTIONS "-O1;-g1;-fno-sanitize=all;-fno-strict-aliasing")

foreach(name device_oracle device_streams device_paths)
    string(REPLACE device_ test_ file ${name})
    add_executable(${name} ${file}.c gpu.c)
    target_include_directories(${name} SYSTEM PRIVATE ${TUTTI_CUDA_HEADERS})
    # By its name alone, so that the library path decides which driver a run finds.
    target_link_libraries(${name} PRIVATE test_support tutti -L${stand_in_folder} -lcuda)
    add_dependencies(${name} cuda_stand_in)
    add_world_test(${name} local ${name})
    list(APPEND programs ${name})
    list(APPEND files $<TARGET_FILE:${name}>)
endforeach()
add_world_test(device_oracle hosts device_oracle)

add_executable(device_loading test_loading.c)
target_link_libraries(device_loading PRIVATE test_support tutti)
add_dependencies(device_loading cuda_stand_in)
add_world_test(device_loading local device_loading)

add_test(NAME device_manual COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_manual.sh)
set_tests_properties(device_manual PROPERTIES TIMEOUT 600
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR};CUDA_HEADERS=${TUTTI_CUDA_HEADERS}")
set_tests_properties(device_oracle.hosts device_manual PROPERTIES LABELS plain-only)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT_MODIFICATION
    "LD_LIBRARY_PATH=path_list_prepend:${stand_in_folder};PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_custom_target(test-gpu
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/hardware.sh $<TARGET_FILE:tutti_command> ${files}
            $<TARGET_FILE:nccl_device>
    DEPENDS ${programs} nccl_device tutti_command USES_TERMINAL)
