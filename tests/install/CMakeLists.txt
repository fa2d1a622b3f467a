# debian.sh, aarch64.sh and avx512.sh are slow, and have targets of their own in the Makefile.
add_test(NAME install COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_install.sh)
add_test(NAME install_package COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/test_package.sh)
foreach(shell bash zsh)
    add_test(NAME install_${shell}
             COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/test_completion.py ${shell} $<TARGET_FILE:tutti_command>)
endforeach()
set_tests_properties(install install_package install_bash install_zsh PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 LABELS plain-only RESOURCE_LOCK installation
    ENVIRONMENT "SOURCE=${PROJECT_SOURCE_DIR};BUILD=${PROJECT_BINARY_DIR}")
