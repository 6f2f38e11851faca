weft_add_tests(cpu)
target_include_directories(cpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
# An odd number of threads, whatever the machine has.
set_property(TEST cpu APPEND PROPERTY ENVIRONMENT WEFT_NUM_THREADS=3)
