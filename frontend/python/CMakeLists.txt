find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind 3 REQUIRED CONFIG HINTS ${Python_SITELIB})

set(WEFT_NANOBIND_NOTICE ${nanobind_DIR}/../../nanobind-${nanobind_VERSION}.dist-info/licenses/LICENSE CACHE INTERNAL "")
set(package ${PROJECT_BINARY_DIR}/python/weft)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(weft_python NB_DOMAIN weft NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK ${sources})
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(weft_python PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_python PRIVATE weft::weft fmt::fmt)
# Unlike a RUNPATH, an RPATH lets the interpreter's own apply too. So under conda the module loads conda's libstdc++,
# which a later `import torch` needs.
target_link_options(weft_python PRIVATE LINKER:--disable-new-dtags)
# nanobind's own sources are not ours to lint.
set_target_properties(nanobind-static-ps PROPERTIES EXPORT_COMPILE_COMMANDS OFF COMPILE_WARNING_AS_ERROR OFF)

# The build tree's package links to the sources, so that an edit needs no build.
file(GLOB_RECURSE old_entries ${package}/*)
foreach(entry IN LISTS old_entries)
  if(IS_SYMLINK ${entry})
    file(REMOVE ${entry})
  endif()
endforeach()
file(GLOB_RECURSE entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*.py weft/py.typed)
foreach(entry IN LISTS entries)
  cmake_path(GET entry PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# A sanitized library does not load into a plain interpreter.
if(NOT WEFT_SANITIZED)
  list(TRANSFORM entries PREPEND weft/)
  nanobind_add_stub(weft_stubs MODULE weft._native RECURSIVE INCLUDE_PRIVATE PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stubs.pattern
                    PYTHON_PATH ${PROJECT_BINARY_DIR}/python OUTPUT_PATH ${package} OUTPUT ${package}/_native/__init__.pyi
                    DEPENDS weft_python ${entries})
endif()

# So that torch.compile finds the back end there too, as pyproject.toml lets it find an installed one.
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/METADATA "Name: weft\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/entry_points.txt
     "[torch_dynamo_backends]\nweft = weft.backend:compile_graph\n")

function(weft_write_launcher file path_to_package interpreter)
  configure_file(repl.in ${file} @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                 WORLD_READ WORLD_EXECUTE)
endfunction()
weft_write_launcher(${PROJECT_BINARY_DIR}/libexec/weft/repl ../../python ${Python_EXECUTABLE})

if(SKBUILD)
  set_target_properties(weft_python weft PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS weft_python LIBRARY DESTINATION weft COMPONENT wheel)
  install(DIRECTORY ${package}/_native DESTINATION weft COMPONENT wheel)
  install(CODE "set(module [[$<TARGET_FILE_NAME:weft_python>]])\nset(library [[$<TARGET_FILE:weft>]])" COMPONENT wheel)
  install(SCRIPT carry_libraries.cmake COMPONENT wheel)
elseif(WEFT_BUILD_PROGRAM)
  # The prompt, for the program's own use. It outlives the virtual environment that it was built in.
  cmake_path(SET home NORMALIZE ${CMAKE_INSTALL_BINDIR}/../libexec/weft)
  cmake_path(ABSOLUTE_PATH home BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_home)
  file(RELATIVE_PATH lib_from_package ${full_home}/weft ${CMAKE_INSTALL_FULL_LIBDIR})
  file(REAL_PATH ${Python_EXECUTABLE} lasting_python)
  weft_write_launcher(repl . ${lasting_python})
  set_target_properties(weft_python PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_package})
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/repl DESTINATION ${home})
  install(TARGETS weft_python LIBRARY DESTINATION ${home}/weft)
  install(DIRECTORY weft DESTINATION ${home} PATTERN __pycache__ EXCLUDE)
endif()
