# With WEFT_FUZZ (Clang only), fuzz_NAME is a libFuzzer program under ASan and UBSan:
#   fuzz_graph -max_total_time=60 NEW_FOLDER tests/fuzz/corpus/graph
# Without it, the same program only replays its corpus, which holds the seeds and every input that once failed.
option(WEFT_FUZZ "Build the fuzz targets with libFuzzer" OFF)

if(WEFT_FUZZ)
  # The readers are built again with instrumentation, and take the place of the library's.
  set(frontend ${PROJECT_SOURCE_DIR}/frontend)
  file(GLOB_RECURSE readers ${frontend}/src/files/*.cpp ${frontend}/src/program/*.cpp ${frontend}/src/tensor/index*.cpp)
  add_library(weft_fuzz_driver STATIC ${readers})
  target_include_directories(weft_fuzz_driver PRIVATE ${frontend}/src)
  target_link_libraries(weft_fuzz_driver PRIVATE ${MINIZIP_LIBRARY})
  set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(weft_fuzz_driver PUBLIC ${sanitize} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  target_link_options(weft_fuzz_driver PUBLIC ${sanitize})
else()
  add_library(weft_fuzz_driver STATIC replay.cpp)
  target_compile_options(weft_fuzz_driver PUBLIC -O0)
endif()
target_link_libraries(weft_fuzz_driver PUBLIC weft::weft fmt::fmt)

foreach(name graph index tensor_file)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE weft_fuzz_driver)
  file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${corpus})
endforeach()
