# Each example checks its own results, so running it is its test. Some count compiles, so they get no cache.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft::weft)
  target_compile_definitions(${name} PRIVATE WEFT_EXAMPLE_GRAPHS="${CMAKE_CURRENT_SOURCE_DIR}/graphs")
  add_test(NAME example_${name} COMMAND ${name})
  set_tests_properties(example_${name} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=/dev/null)
endforeach()

add_subdirectory(embedding)
add_subdirectory(language_model)
