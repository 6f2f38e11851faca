find_package(Catch2 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_main STATIC ${support_sources})
target_include_directories(weft_test_main PUBLIC .)
target_link_libraries(weft_test_main PUBLIC weft::weft fmt::fmt)
if(Catch2_VERSION VERSION_LESS 3)
  target_link_libraries(weft_test_main PUBLIC Catch2::Catch2)
else()
  target_link_libraries(weft_test_main PUBLIC Catch2::Catch2WithMain)
endif()
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(weft_test_main PUBLIC -O0)

# Builds the sources of the current folder as the program NAME_tests.
function(weft_add_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE weft_test_main)
  add_test(NAME ${name} COMMAND ${name}_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
endfunction()

# Runs the current folder's test_*.py, or those that match a second argument, with the package and PyTorch.
function(weft_add_python_tests name)
  # A sanitized library does not load into a plain interpreter.
  if(NOT WEFT_BUILD_PYTHON OR WEFT_SANITIZED)
    return()
  endif()
  list(APPEND ARGN test_*.py)
  list(GET ARGN 0 pattern)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR} -p ${pattern})
  set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python WEFT=$<TARGET_FILE:weft_program>
                  WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
