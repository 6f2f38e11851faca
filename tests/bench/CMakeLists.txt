add_executable(weft_latency latency.cpp)
target_include_directories(weft_latency PRIVATE ..)
target_link_libraries(weft_latency PRIVATE weft::weft fmt::fmt)
