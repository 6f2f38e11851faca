find_package(ICU REQUIRED COMPONENTS uc i18n)

add_library(language_model STATIC checkpoint.cpp llama.cpp tokenizer.cpp)
target_include_directories(language_model PUBLIC .)
target_link_libraries(language_model PUBLIC weft::weft PRIVATE ICU::uc ICU::i18n)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE language_model)
