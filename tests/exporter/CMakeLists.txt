# Needs a Python with PyTorch, named by WEFT_PYTHON when the tests run. Without one the test shows as skipped.
add_test(NAME exporter COMMAND sh -c "exec \"\${WEFT_PYTHON:-python3}\" -B tests/exporter/run.py"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(exporter PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
                     "WEFT=$<TARGET_FILE:weft_program>;WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
