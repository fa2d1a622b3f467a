# Compiles the CUDA kernels, and embeds them in tutti_kernels. Without them, device buffers are staged through the host.
option(TUTTI_CUDA_KERNELS "Build the CUDA kernels if nvcc is found" ON)
set(architectures 80 90)
if(TUTTI_SANITIZE)
    set(architectures "")
endif()
set(TUTTI_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPUs to build for; the driver compiles for any others")

find_program(TUTTI_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH)
if(TUTTI_CUDA_KERNELS AND TUTTI_NVCC)
    execute_process(COMMAND ${TUTTI_NVCC} --version OUTPUT_VARIABLE banner)
    string(REGEX REPLACE ".*release ([0-9.]+).*" "\\1" nvcc_version "${banner}")
endif()
if(NOT nvcc_version VERSION_GREATER_EQUAL 11.8)
    message(STATUS "Building without CUDA kernels, which need nvcc 11.8 or later")
    return()
endif()

set(code compute_80)
foreach(architecture ${TUTTI_CUDA_ARCHITECTURES})
    string(APPEND code ,sm_${architecture})
endforeach()
set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
add_custom_command(
    OUTPUT ${image}
    COMMAND ${TUTTI_NVCC} -fatbin -arch=compute_80 -code=${code} -std=c++17 -fmad=false -Xfatbin=-compress-all
            -allow-unsupported-compiler -diag-suppress=177 "$<$<BOOL:${TUTTI_WERROR}>:-Werror=all-warnings>"
            -I${CMAKE_CURRENT_SOURCE_DIR} -MD -MF ${image}.d -o ${image} ${CMAKE_CURRENT_SOURCE_DIR}/fold/cuda.cu
    DEPENDS fold/cuda.cu
    DEPFILE ${image}.d
    COMMAND_EXPAND_LISTS VERBATIM)
set_source_files_properties(memory/cuda_image.c PROPERTIES
    COMPILE_DEFINITIONS CUDA_IMAGE="${image}" OBJECT_DEPENDS ${image})
set_target_properties(tutti_kernels PROPERTIES CUDA_IMAGE ${image})
