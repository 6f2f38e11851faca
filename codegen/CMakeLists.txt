weft_add_layer(codegen)
target_link_libraries(weft_codegen PUBLIC weft_engine)

find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
llvm_map_components_to_libnames(llvm_libraries OrcJIT X86CodeGen)
target_include_directories(weft_codegen SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_codegen PRIVATE ${llvm_libraries})
