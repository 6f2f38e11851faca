weft_add_tests(cpu)
target_include_directories(cpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
# An odd number of threads, whatever the machine has.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize=thread)
  set_property(TEST cpu APPEND PROPERTY ENVIRONMENT WEFT_NUM_THREADS=3)
endif()
