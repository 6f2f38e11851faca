# A user's project, which `run` copies out of the checkout together with two examples.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

# A common setting, which must not hide the symbols of a fetched Weft.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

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
