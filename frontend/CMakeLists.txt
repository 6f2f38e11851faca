weft_add_layer(frontend)
target_link_libraries(weft_frontend PUBLIC weft_runtime)
add_subdirectory(cli)
