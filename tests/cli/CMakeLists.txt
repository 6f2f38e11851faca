find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(name ahead program prompt terminal)
  add_test(NAME cli_${name} COMMAND Python3::Interpreter -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${name} PROPERTIES ENVIRONMENT
                       "WEFT=$<TARGET_FILE:weft_program>;WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()
