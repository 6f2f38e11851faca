weft_add_layer(frontend)
target_link_libraries(weft_frontend PUBLIC weft_runtime)
add_subdirectory(cli)

include(GNUInstallDirs)
install(PROGRAMS python/weft_export.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)
