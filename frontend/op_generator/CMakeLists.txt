add_library(weft_op_declarations STATIC declarations.cpp)
target_include_directories(weft_op_declarations PUBLIC .)
target_link_libraries(weft_op_declarations PUBLIC fmt::fmt)
# The front end waits for this program to compile, and it runs for milliseconds.
target_compile_options(weft_op_declarations PUBLIC -O0)

add_executable(weft_op_generator main.cpp cpp_api.cpp table.cpp)
target_link_libraries(weft_op_generator PRIVATE weft_op_declarations)
