# A user's project, which `run` copies out of the checkout together with two examples.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

# A common setting, which must not hide the symbols of a fetched Weft.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Each way in which a project hands its flags down.
if(FAST_MATH)
  string(REPLACE -O2 -Ofast CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  string(APPEND CMAKE_CXX_FLAGS " -ffast-math -march=native")
  string(APPEND CMAKE_SHARED_LINKER_FLAGS " -ffast-math")
  add_compile_options($<$<CONFIG:Release>:-ffinite-math-only>)
  add_link_options(-funsafe-math-optimizations)
  add_definitions(-ffast-math)
  add_library(common_options INTERFACE)
  target_compile_options(common_options INTERFACE -ffast-math -w)
  link_libraries(common_options)
endif()

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(plans plans.cpp)
target_link_libraries(plans PRIVATE weft::weft)

add_executable(c_api c_api.c)
target_link_libraries(c_api PRIVATE weft::weft)

add_executable(special_values special_values.cpp)
target_link_libraries(special_values PRIVATE weft::weft)
