# Each fuzz_*.c is a libFuzzer target over a copy of the library that clang instruments. A test is a short seeded run;
# for a long one, run build/tests/fuzz/fuzzers/NAME. The tests build them, so that any compiler will do for the rest.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_test(NAME fuzz_build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.sh build)
set_tests_properties(fuzz_build PROPERTIES FIXTURES_SETUP fuzzers)
set(names fuzz_build)
foreach(target ${targets})
    get_filename_component(name ${target} NAME_WE)
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.sh ${name})
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED fuzzers)
    list(APPEND names ${name})
endforeach()
set_tests_properties(${names} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS plain-only)

# For the compiler's warnings and the linter.
add_library(fuzz_targets OBJECT ${targets})
target_link_libraries(fuzz_targets PRIVATE tutti_inner)
