find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind 3 REQUIRED CONFIG HINTS ${Python_SITELIB})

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
file(GLOB old_entries ${package}/*)
foreach(entry IN LISTS old_entries)
  if(IS_SYMLINK ${entry})
    file(REMOVE ${entry})
  endif()
endforeach()
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(weft_python weft PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS weft_python weft LIBRARY DESTINATION weft COMPONENT wheel NAMELINK_SKIP)
endif()
