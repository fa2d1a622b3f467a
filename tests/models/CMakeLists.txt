# Each model must hold as it is, and fail with each of its planted faults.
function(add_model_test model expected)
    list(JOIN ARGN . variant)
    add_test(NAME model_${model}.${expected}.${variant}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${expected} ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml ${ARGN})
    set_tests_properties(model_${model}.${expected}.${variant} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS plain-only)
endfunction()

add_model_test(agreement holds DEATHS=2)
add_model_test(agreement holds CUT)
add_model_test(agreement holds EXCLUDE)
add_model_test(agreement holds EXCLUDE N=4)
add_model_test(agreement fails DEATHS=2 FAULT=1)
add_model_test(agreement fails DEATHS=2 FAULT=2)
add_model_test(agreement fails CUT FAULT=3)
add_model_test(agreement fails EXCLUDE N=4 FAULT=4)

add_model_test(steps holds AS_IS)
foreach(fault NO_SHORT_SLEEP NO_ROOM ONE_PLACE)
    add_model_test(steps fails FAULT_${fault})
endforeach()
