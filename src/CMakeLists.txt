# tutti_inner carries the flags and inner headers for the library's own code, the command line and unit tests.
add_library(tutti_inner INTERFACE)
target_include_directories(tutti_inner INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tutti_inner SYSTEM INTERFACE ${TUTTI_UCX_HEADERS})
set(dependencies PkgConfig::tutti_dependencies Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_libraries(tutti_inner INTERFACE ${dependencies})

function(add_objects name)
    add_library(${name} OBJECT ${ARGN})
    target_link_libraries(${name} PRIVATE tutti_inner)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    # A vector load of fields that were just stored one by one stalls, and small calls are made of little else.
    target_compile_options(${name} PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize)
endfunction()

# Hundreds of vector kernels, which are called through tables and so gain nothing at link time. Full debug information
# would add a third to their build time, and full sanitizing would triple it. Their memory accesses stay checked, and
# fold/scalar.c has the same arithmetic under every sanitizer.
set(kernels fold/portable.c fold/avx2.c fold/avx512.c fold/neon.c memory/cuda_image.c)
add_objects(tutti_kernels ${kernels})
include(${PROJECT_SOURCE_DIR}/cmake/cuda.cmake)
target_compile_options(tutti_kernels PRIVATE -g1)
if(TUTTI_SANITIZE)
    target_compile_options(tutti_kernels PRIVATE -O1 -fno-sanitize=undefined)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
list(REMOVE_ITEM sources ${kernels})
add_objects(tutti_objects ${sources})
add_library(tutti SHARED $<TARGET_OBJECTS:tutti_objects> $<TARGET_OBJECTS:tutti_kernels>)

set(archive_objects tutti_objects)
if(TUTTI_LTO)
    set_target_properties(tutti_objects tutti PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
    # The archive gets machine code of its own, so that any compiler can link it.
    set(archive_objects tutti_archive_objects)
    add_objects(${archive_objects} ${sources})
    set_target_properties(${archive_objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
endif()
add_library(tutti_static STATIC $<TARGET_OBJECTS:${archive_objects}> $<TARGET_OBJECTS:tutti_kernels>)

foreach(library tutti tutti_static)
    add_library(tutti::${library} ALIAS ${library})
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PRIVATE ${dependencies})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME tutti)
endforeach()

set(exports ${PROJECT_SOURCE_DIR}/cmake/tutti.map)
set_target_properties(tutti PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
# The library's threads outlive any dlclose().
target_link_options(tutti PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
