cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 DESCRIPTION "A lazy tensor engine that fuses joins, differences and scans" LANGUAGES C CXX)

option(WEFT_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PROGRAM "Build the weft program, which the tests need" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Build the Python package, for a Python_EXECUTABLE that has nanobind" OFF)

if(SKBUILD AND CMAKE_CXX_COMPILER_LAUNCHER STREQUAL ccache)
  # pip builds in a new folder each time, and ccache knows the sources by their paths from there.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ccache)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(cmake/own_flags.cmake)
# Contraction into FMA would change the results of the reference evaluator.
add_compile_options(-Wall -Wextra -Wpedantic -ffp-contract=off)

string(REGEX MATCH -fsanitize WEFT_SANITIZED "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")

include(GNUInstallDirs)
find_package(fmt REQUIRED)

# Each layer has its own include root, so an include in the wrong direction does not build.
add_library(weft SHARED)
add_library(weft::weft ALIAS weft)
function(weft_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(weft_${name} OBJECT ${sources})
  set_target_properties(weft_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  # exports.map decides what is exported, whatever a project that fetches Weft prefers.
  set_property(TARGET weft_${name} PROPERTY CXX_VISIBILITY_PRESET)
  target_compile_options(weft_${name} PRIVATE -fno-semantic-interposition)
  target_include_directories(weft_${name} PUBLIC include PRIVATE src)
  target_link_libraries(weft PRIVATE weft_${name})
  target_include_directories(weft INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
endfunction()

add_subdirectory(engine)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(frontend)

# LLVM is linked in statically and hidden, so that it cannot clash with a host program's own.
# The library is never unloaded, since its threads outlive dlclose, nor torn down (runtime/src/no_teardown.cpp).
# lld lets the unwind entry of an empty function hide the next one's, and no exception could then leave that part of LLVM.
target_compile_features(weft PUBLIC cxx_std_20)
target_link_options(weft PRIVATE -fuse-ld=bfd LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                    LINKER:--build-id LINKER:--as-needed LINKER:--gc-sections LINKER:-Bsymbolic-functions
                    LINKER:-z,nodelete LINKER:--wrap=__cxa_atexit)
set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

include(cmake/package.cmake)

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
