weft_add_layer(codegen)
target_link_libraries(weft_codegen PUBLIC weft_engine)

find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
llvm_map_components_to_libnames(llvm_libraries OrcJIT X86CodeGen)
target_include_directories(weft_codegen SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(weft_codegen PRIVATE ${llvm_libraries})

# The library that generated CUDA source begins with is built in as text.
foreach(part arithmetic tiles folds routines sort)
  file(READ src/cuda/device/${part}.cuh ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/cuda/device/${part}.cuh)
endforeach()
configure_file(src/cuda/device_code.h.in generated/device_code.h @ONLY)
set_source_files_properties(src/cuda/emit.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
