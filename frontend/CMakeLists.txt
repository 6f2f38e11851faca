weft_add_layer(frontend)
target_link_libraries(weft_frontend PUBLIC weft_runtime)

find_library(MINIZIP_LIBRARY minizip REQUIRED)
target_link_libraries(weft_frontend PRIVATE ${MINIZIP_LIBRARY})

if(WEFT_BUILD_PROGRAM)
  add_subdirectory(cli)
endif()

include(GNUInstallDirs)
install(PROGRAMS python/weft_export.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)
