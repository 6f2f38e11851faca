weft_add_tests(embed)
target_include_directories(embed_tests PRIVATE ${PROJECT_SOURCE_DIR}/frontend/src)

set(programs global_tensors)
if(WEFT_SANITIZED)
  # Sanitizers bring their own allocator, and hold on to freed memory.
  target_compile_definitions(embed_tests PRIVATE WEFT_SANITIZED)
else()
  list(APPEND programs failing_new failing_compile)
  add_test(NAME embed_many_kernels COMMAND embed_tests "[kernels]")
  set_tests_properties(embed_many_kernels PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=/dev/null)
endif()

foreach(name IN LISTS programs)
  add_executable(${name} programs/${name}.cpp)
  target_link_libraries(${name} PRIVATE weft::weft)
  add_test(NAME embed_${name} COMMAND ${name})
  # With no cache, they have to compile: during the exit, or with no memory.
  set_tests_properties(embed_${name} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=/dev/null)
endforeach()
