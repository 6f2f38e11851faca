weft_add_tests(docs)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME docs_quotes COMMAND Python3::Interpreter -B -m unittest quotes_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
