add_executable(test_schedules test_schedules.c checker.c scene.c)
target_link_libraries(test_schedules PRIVATE tutti_static tutti_inner PkgConfig::cmocka)
# Sanitizers run fewer cases.
target_compile_definitions(test_schedules PRIVATE SANITIZED=$<BOOL:${TUTTI_SANITIZE}>)
add_test(NAME test_schedules COMMAND test_schedules)
