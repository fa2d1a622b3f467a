add_executable(test_schedules test_schedules.c checker.c scene.c)
target_link_libraries(test_schedules PRIVATE tutti_static tutti_inner PkgConfig::cmocka)
# Sanitizers run fewer cases.
string(COMPARE NOTEQUAL "${TUTTI_SANITIZE}" "" sanitized)
target_compile_definitions(test_schedules PRIVATE SANITIZED=${sanitized})
add_test(NAME test_schedules COMMAND test_schedules)
