weft_add_tests(embed)
target_include_directories(embed_tests PRIVATE ${PROJECT_SOURCE_DIR}/frontend/src)
