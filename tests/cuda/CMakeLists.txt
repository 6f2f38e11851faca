# One program, in three roles. A role whose library or card is missing exits with 77, and shows as skipped.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuda_tests ${sources})
target_link_libraries(cuda_tests PRIVATE weft_test_main)
target_include_directories(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)

# The stand-in takes the place of NVIDIA's four libraries for any program that has its folder on LD_LIBRARY_PATH.
set(stand_in_folder ${PROJECT_BINARY_DIR}/cuda-stand-in)
file(GLOB sources CONFIGURE_DEPENDS stand_in/*.cpp)
add_library(cuda_stand_in MODULE ${sources})
set_target_properties(cuda_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
target_compile_definitions(cuda_stand_in PRIVATE STAND_IN_COMPILER="${CMAKE_CXX_COMPILER}"
                           STAND_IN_DEVICE_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/device.h")
# Sanitizers cannot follow its fibers.
target_compile_options(cuda_stand_in PRIVATE -fno-sanitize=all)
target_link_options(cuda_stand_in PRIVATE -fno-sanitize=all)
file(MAKE_DIRECTORY ${stand_in_folder})
foreach(name libcuda.so.1 libnvrtc.so.13 libcublas.so.13 libcufft.so.12)
  file(CREATE_LINK libcuda_stand_in.so ${stand_in_folder}/${name} SYMBOLIC)
endforeach()
add_dependencies(cuda_tests cuda_stand_in)

set(cache WEFT_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)
add_test(NAME cuda_stand_in COMMAND cuda_tests "[device],[source],[stand-in]")
add_test(NAME cuda_nvrtc COMMAND cuda_tests "[nvrtc]")
add_test(NAME cuda_gpu COMMAND cuda_tests "[device],[hardware]")
set_tests_properties(cuda_stand_in PROPERTIES ENVIRONMENT "${cache};LD_LIBRARY_PATH=${stand_in_folder}")
# A hit in NVRTC's own cache would leave no count of spills in the log.
set_tests_properties(cuda_nvrtc cuda_gpu PROPERTIES ENVIRONMENT "${cache};CUDA_CACHE_DISABLE=1" SKIP_RETURN_CODE 77)

weft_add_python_tests(cuda_workloads test_workloads.py)
weft_add_python_tests(cuda_pytorch test_pytorch.py)
if(TEST cuda_workloads)
  set_property(TEST cuda_pytorch APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${stand_in_folder})
  set_property(TEST cuda_workloads APPEND PROPERTY ENVIRONMENT CUDA_CACHE_DISABLE=1)
endif()
