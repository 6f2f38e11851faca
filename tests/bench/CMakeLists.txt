add_executable(weft_latency latency.cpp)
target_include_directories(weft_latency PRIVATE ..)
target_link_libraries(weft_latency PRIVATE weft::weft fmt::fmt)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME bench_report COMMAND Python3::Interpreter -B -m unittest report_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
weft_add_pytorch_test(bench_fairness)
