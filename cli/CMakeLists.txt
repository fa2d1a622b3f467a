file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tutti_command ${sources} $<TARGET_OBJECTS:tutti_objects> $<TARGET_OBJECTS:tutti_kernels>)
target_link_libraries(tutti_command PRIVATE tutti_inner)
set_target_properties(tutti_command PROPERTIES OUTPUT_NAME tutti INTERPROCEDURAL_OPTIMIZATION ${TUTTI_LTO})
