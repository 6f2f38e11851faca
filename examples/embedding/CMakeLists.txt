add_executable(plans plans.cpp)
add_executable(c_api c_api.c)
set_target_properties(c_api PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
foreach(name plans c_api)
  target_link_libraries(${name} PRIVATE weft::weft)
  add_test(NAME example_${name} COMMAND ${name})
endforeach()

add_executable(ahead ahead.cpp)
target_link_libraries(ahead PRIVATE weft::weft)
add_test(NAME example_ahead COMMAND sh -c [["$0" compile kernels && WEFT_CACHE_DIR=/dev/null "$0" serve kernels]]
         $<TARGET_FILE:ahead>)

# A sanitizer's runtime cannot be loaded into a JVM.
if(NOT WEFT_SANITIZED)
  find_file(JNA_JAR jna.jar PATH_SUFFIXES share/java)
  add_test(NAME example_java COMMAND java -cp ${JNA_JAR} -Djna.library.path=$<TARGET_FILE_DIR:weft>
           ${CMAKE_CURRENT_SOURCE_DIR}/PositionEncoding.java)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
