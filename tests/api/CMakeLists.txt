find_package(Threads REQUIRED)
weft_add_tests(api)
target_link_libraries(api_tests PRIVATE Threads::Threads weft_op_declarations)

add_executable(api_sample programs/sample.cpp)
target_link_libraries(api_sample PRIVATE weft::weft)
add_test(NAME api_sample COMMAND api_sample)
set_tests_properties(api_sample PROPERTIES
  ENVIRONMENT WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache
  PASS_REGULAR_EXPRESSION "^1\n50\n1\n-10\ntensor\\(\\[1, 2, 4, 7, 0, 5\\]\\)\nrefused\n$")

add_executable(write_integer_checks programs/write_integer_checks.cpp)
target_link_libraries(write_integer_checks PRIVATE weft_op_declarations)
set(ops ${PROJECT_SOURCE_DIR}/frontend/ops.def)
add_custom_command(OUTPUT integer_checks.cpp DEPENDS write_integer_checks ${ops} VERBATIM
                   COMMAND write_integer_checks ${ops} integer_checks.cpp)
target_sources(api_tests PRIVATE integer_checks.cpp)
