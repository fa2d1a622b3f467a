# The PyTorch backend: everything with the newest PyTorch, and the backend's own tests with the one before too.
if(NOT TUTTI_PYTHON)
    return()
endif()
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(hosts ${PROJECT_SOURCE_DIR}/scripts/hosts.sh run)
set(pytest python -m pytest --quiet -c ${here}/pytest.ini)
set(own_tests ${here}/test_values.py ${here}/test_handles.py ${here}/test_groups.py ${here}/test_failures.py)

function(add_torch_test name version)
    add_test(NAME torch_${name}.${version} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        COMMAND ${PROJECT_SOURCE_DIR}/scripts/pytorch.sh ${version} ${PROJECT_BINARY_DIR} ${ARGN})
    set(role FIXTURES_REQUIRED)
    if(name STREQUAL build)
        set(role FIXTURES_SETUP)
    endif()
    set_tests_properties(torch_${name}.${version} PROPERTIES ${role} torch_${version}
        LABELS plain-only TIMEOUT 1200 SKIP_RETURN_CODE 77 ENVIRONMENT "CUDA_VISIBLE_DEVICES=;OMP_NUM_THREADS=1")
endfunction()

foreach(version newest previous)
    add_torch_test(build ${version} python -m tutti.torch)
    add_torch_test(calls ${version} ${pytest} ${own_tests} ${here}/test_loading.py)
endforeach()
add_torch_test(suite newest ${pytest} ${here}/test_suite.py ${here}/../python/tensors.py)
add_torch_test(one_host newest ${hosts} 1 bash ${here}/test_torchrun.sh 3)
add_torch_test(two_hosts newest ${hosts} 2 bash ${here}/test_torchrun.sh 2)
add_torch_test(manual newest bash ${here}/test_manual.sh)
