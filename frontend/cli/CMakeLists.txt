find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_program ${sources})
set_target_properties(weft_program PROPERTIES OUTPUT_NAME weft)
target_compile_definitions(weft_program PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_program PRIVATE weft::weft fmt::fmt CLI11::CLI11)
