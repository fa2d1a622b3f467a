if(NOT TUTTI_PYTHON)
    return()
endif()

set(venv ${PROJECT_SOURCE_DIR}/scripts/venv.sh python ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
add_test(NAME python COMMAND ${venv} pytest --quiet -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS plain-only
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
