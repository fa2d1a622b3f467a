if(NOT TUTTI_PYTHON)
    return()
endif()

set(venv ${PROJECT_SOURCE_DIR}/scripts/venv.sh python ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
set(pytest ${venv} pytest --quiet -p no:cacheprovider)
add_test(NAME python COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME python.install COMMAND ${venv} bash ${CMAKE_CURRENT_SOURCE_DIR}/test_install.sh)
if(TARGET cuda_stand_in)
    add_test(NAME python.device COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/device.py)
    set_tests_properties(python.device PROPERTIES ENVIRONMENT_MODIFICATION
        LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:cuda_stand_in>)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS plain-only
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;SOURCE=${PROJECT_SOURCE_DIR}")
