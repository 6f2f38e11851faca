find_package(nlohmann_json REQUIRED)
weft_add_tests(ops)
target_link_libraries(ops_tests PRIVATE nlohmann_json::nlohmann_json)
