# Each script starts `probe` as a launcher would. All but the first run beside separate hosts.
add_executable(launcher_probe probe.c)
target_link_libraries(launcher_probe PRIVATE tutti)

foreach(name variables network mpirun slurm)
    if(NOT name STREQUAL variables)
        set(hosts ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run 2)
    endif()
    add_test(NAME launcher_${name} COMMAND ${hosts} bash ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.sh)
    set_tests_properties(launcher_${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
        ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};PROBE=$<TARGET_FILE:launcher_probe>")
endforeach()
# The sanitizers find faults in the PMIx library.
set_tests_properties(launcher_mpirun launcher_slurm PROPERTIES LABELS plain-only)
