# These tests count threads and pages and limit the address space, all of which sanitizers upset.
if(WEFT_SANITIZED)
  return()
endif()

weft_add_tests(hosts)
target_include_directories(hosts_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
set_tests_properties(hosts PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=/dev/null;WEFT_NUM_THREADS=")

add_library(plugin MODULE programs/plugin.cpp)
target_link_libraries(plugin PRIVATE weft::weft)
add_executable(openmp_host programs/openmp_host.cpp)
target_link_libraries(openmp_host PRIVATE -l:libgomp.so.1)
add_dependencies(hosts_tests plugin openmp_host)
target_compile_definitions(hosts_tests PRIVATE OPENMP_HOST="$<TARGET_FILE:openmp_host>" PLUGIN="$<TARGET_FILE:plugin>")
