weft_add_layer(engine)
target_link_libraries(weft_engine PUBLIC fmt::fmt)
