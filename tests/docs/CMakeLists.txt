set(script ${CMAKE_CURRENT_SOURCE_DIR}/test_docs.sh)
add_test(NAME docs COMMAND bash ${script})
add_test(NAME docs_mpi COMMAND ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run 1 bash ${script} mpirun)
set_tests_properties(docs docs_mpi PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 LABELS plain-only
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}")
# An installation writes its manifest into the build's folder.
set_tests_properties(docs docs_mpi PROPERTIES RESOURCE_LOCK installation)
