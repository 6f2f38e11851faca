weft_add_layer(runtime)
target_link_libraries(weft_runtime PUBLIC weft_engine PRIVATE weft_codegen)

find_package(Threads REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
target_link_libraries(weft_runtime PRIVATE Threads::Threads ${SLEEF_LIBRARY})

# Debian ships pocketfft's one header with gemmi's, of which Weft uses no other.
find_path(POCKETFFT_INCLUDE_DIR pocketfft_hdronly.h PATH_SUFFIXES gemmi/third_party REQUIRED)

# The kernels of matrix products and of Fourier transforms, once for each target. They are always optimised, since a
# standard function that is not inlined could serve the whole library in its AVX-512 form.
set(isas sse2 avx2 avx512)
set(levels x86-64 x86-64-v3 x86-64-v4)
foreach(isa level IN ZIP_LISTS isas levels)
  foreach(kernels gemm fft)
    set(target weft_${kernels}_${isa})
    add_library(${target} OBJECT ${kernels}/${kernels}.cpp)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    target_compile_definitions(${target} PRIVATE WEFT_ISA=${isa})
    target_compile_options(${target} PRIVATE -march=${level} -O2 -fno-sanitize=all
                           $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
    target_include_directories(${target} PRIVATE src)
    target_link_libraries(weft PRIVATE ${target})
  endforeach()
  target_link_libraries(weft_gemm_${isa} PRIVATE weft_codegen)
  target_compile_definitions(weft_fft_${isa} PRIVATE pocketfft=pocketfft_${isa})
  target_include_directories(weft_fft_${isa} SYSTEM PRIVATE ${POCKETFFT_INCLUDE_DIR})
endforeach()
