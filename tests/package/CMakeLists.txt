# A sanitized library is not one to ship.
if(WEFT_SANITIZED)
  return()
endif()

# With this build's settings, ccache has all that the FetchContent test compiles.
file(CONFIGURE OUTPUT settings.cmake CONTENT [[
set(CMAKE_BUILD_TYPE "@CMAKE_BUILD_TYPE@" CACHE STRING "")
set(CMAKE_C_COMPILER "@CMAKE_C_COMPILER@" CACHE STRING "")
set(CMAKE_CXX_COMPILER "@CMAKE_CXX_COMPILER@" CACHE STRING "")
set(CMAKE_CXX_COMPILER_LAUNCHER "@CMAKE_CXX_COMPILER_LAUNCHER@" CACHE STRING "")
set(CMAKE_CXX_FLAGS_RELEASE "@CMAKE_CXX_FLAGS_RELEASE@" CACHE STRING "")
set(CMAKE_SHARED_LINKER_FLAGS "@CMAKE_SHARED_LINKER_FLAGS@" CACHE STRING "")
set(CMAKE_COMPILE_WARNING_AS_ERROR "@CMAKE_COMPILE_WARNING_AS_ERROR@" CACHE STRING "")
]] @ONLY)

set(ways install deb fetch)
if(WEFT_BUILD_PYTHON)
  list(APPEND ways wheel)
  set(python ${Python_EXECUTABLE})
endif()
foreach(way IN LISTS ways)
  add_test(NAME package_${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${python})
endforeach()
# Both write the build tree's install manifest.
set_tests_properties(package_install package_deb PROPERTIES RESOURCE_LOCK install_manifest)
