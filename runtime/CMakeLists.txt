weft_add_layer(runtime)
target_link_libraries(weft_runtime PUBLIC weft_engine PRIVATE weft_codegen)

find_package(Threads REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
target_link_libraries(weft_runtime PRIVATE Threads::Threads ${SLEEF_LIBRARY})

# The kernels of matrix products, once for each target. They are always optimised, since a standard function that is not inlined
# could serve the whole library in its AVX-512 form.
set(isas sse2 avx2 avx512)
set(levels x86-64 x86-64-v3 x86-64-v4)
foreach(isa level IN ZIP_LISTS isas levels)
  add_library(weft_gemm_${isa} OBJECT gemm/gemm.cpp)
  set_target_properties(weft_gemm_${isa} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(weft_gemm_${isa} PRIVATE WEFT_ISA=${isa})
  target_compile_options(weft_gemm_${isa} PRIVATE -march=${level} -O2 -fno-sanitize=all
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  target_include_directories(weft_gemm_${isa} PRIVATE src)
  target_link_libraries(weft_gemm_${isa} PRIVATE weft_codegen)
  target_link_libraries(weft PRIVATE weft_gemm_${isa})
endforeach()
