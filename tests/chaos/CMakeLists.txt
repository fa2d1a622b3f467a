add_executable(chaos_rounds chaos.c play.c)
target_link_libraries(chaos_rounds PRIVATE test_support tutti)
add_world_test(chaos local chaos_rounds 36)
add_world_test(chaos hosts chaos_rounds 12)
add_custom_target(chaos USES_TERMINAL
    COMMAND chaos_rounds local 700
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run 4 $<TARGET_FILE:chaos_rounds> hosts 300 || test $$? = 77)

# The linker sends the library's calls of each function that faults.c lists through that file.
add_executable(chaos_faults test_faults.c faults.c)
target_link_libraries(chaos_faults PRIVATE test_support tutti_static)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.c)
file(STRINGS faults.c rows REGEX "^WRAP\\(")
list(TRANSFORM rows REPLACE "^WRAP\\(([a-z_0-9]+),.*" "LINKER:--wrap=\\1")
target_link_options(chaos_faults PRIVATE ${rows})
add_world_test(chaos_faults local chaos_faults)
