find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(names ahead program stored)
if(WEFT_BUILD_PYTHON AND NOT WEFT_SANITIZED)
  list(APPEND names prompt prompt_export terminal)
endif()
foreach(name IN LISTS names)
  add_test(NAME cli_${name} COMMAND Python3::Interpreter -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli_${name} PROPERTIES ENVIRONMENT
                       "WEFT=$<TARGET_FILE:weft_program>;WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache")
endforeach()
