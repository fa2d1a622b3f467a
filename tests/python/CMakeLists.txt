if(NOT TUTTI_PYTHON)
    return()
endif()

set(venv ${PROJECT_SOURCE_DIR}/scripts/venv.sh python ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
add_test(NAME python COMMAND ${venv} pytest --quiet -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME python.install COMMAND ${venv} bash ${CMAKE_CURRENT_SOURCE_DIR}/test_install.sh)
set_tests_properties(python python.install PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS plain-only
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;SOURCE=${PROJECT_SOURCE_DIR}")
