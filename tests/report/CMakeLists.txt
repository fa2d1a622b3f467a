add_test(NAME report COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_report.py)
set_tests_properties(report PROPERTIES TIMEOUT 600 LABELS plain-only ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR})
