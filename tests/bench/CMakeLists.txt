foreach(name latency plain_loops)
  add_executable(weft_${name} ${name}.cpp)
  target_include_directories(weft_${name} PRIVATE ..)
  target_link_libraries(weft_${name} PRIVATE weft::weft fmt::fmt)
endforeach()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME bench_report COMMAND Python3::Interpreter -B -m unittest report_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
weft_add_python_tests(bench_fairness)
