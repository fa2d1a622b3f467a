# Each script runs plain MPI programs under one MPI, beside separate hosts, so that no launcher sees a real network.
add_test(NAME mpi_clients COMMAND ${PROJECT_SOURCE_DIR}/scripts/clients.sh debian mpi4py)
set_tests_properties(mpi_clients PROPERTIES LABELS plain-only FIXTURES_SETUP mpi_clients SKIP_RETURN_CODE 77)

function(add_mpi_test name)
    foreach(mpi ${ARGN})
        add_test(NAME mpi_${name}.${mpi}
            COMMAND ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run 2 bash ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.sh ${mpi})
        # The MPIs are not built for the sanitizers.
        set_tests_properties(mpi_${name}.${mpi} PROPERTIES
            LABELS plain-only FIXTURES_REQUIRED mpi_clients TIMEOUT 600 SKIP_RETURN_CODE 77
            ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}"
            ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    endforeach()
endfunction()

add_mpi_test(values openmpi openmpi4 mpich impi)
add_mpi_test(behaviour openmpi openmpi4 mpich impi)
add_mpi_test(oddities openmpi mpich impi)
add_mpi_test(large openmpi mpich)
add_mpi_test(cxx mpich)
add_mpi_test(fortran openmpi openmpi4 mpich)
add_mpi_test(settings openmpi mpich)
add_mpi_test(mpi4py openmpi mpich)
add_mpi_test(hosts openmpi)
add_mpi_test(hpcc openmpi4)
