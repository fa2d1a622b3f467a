# tutti_inner carries the flags and inner headers for the library's own code, the command line and unit tests.
add_library(tutti_inner INTERFACE)
target_include_directories(tutti_inner INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tutti_inner INTERFACE PkgConfig::sodium Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(tutti_objects OBJECT ${sources})
target_link_libraries(tutti_objects PRIVATE tutti_inner)
set_target_properties(tutti_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(tutti SHARED $<TARGET_OBJECTS:tutti_objects>)
add_library(tutti_static STATIC $<TARGET_OBJECTS:tutti_objects>)
foreach(library tutti tutti_static)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:tutti_inner>)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME tutti)
endforeach()
set_target_properties(tutti PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# The library's threads outlive any dlclose().
target_link_options(tutti PRIVATE LINKER:-z,nodelete)
