weft_add_layer(frontend)
target_link_libraries(weft_frontend PUBLIC weft_runtime)

find_library(MINIZIP_LIBRARY minizip REQUIRED)
target_link_libraries(weft_frontend PRIVATE ${MINIZIP_LIBRARY})

add_subdirectory(op_generator)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(generated_files forwarding.cpp op_table.cpp include/weft/options.h include/weft/ops/functions.inc
                    include/weft/ops/tensor_methods.inc include/weft/ops/ref_methods.inc)
list(TRANSFORM generated_files PREPEND ${generated}/)
add_custom_command(OUTPUT ${generated_files} DEPENDS weft_op_generator ops.def VERBATIM
                   COMMAND weft_op_generator ${CMAKE_CURRENT_SOURCE_DIR}/ops.def ${generated})
add_custom_target(weft_generated_ops DEPENDS ${generated_files})
add_dependencies(weft_frontend weft_generated_ops)
target_sources(weft_frontend PRIVATE ${generated_files})
target_include_directories(weft_frontend PUBLIC ${generated}/include)
target_include_directories(weft INTERFACE $<BUILD_INTERFACE:${generated}/include>)
install(DIRECTORY ${generated}/include/weft TYPE INCLUDE)

if(WEFT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(WEFT_BUILD_PROGRAM)
  add_subdirectory(cli)
endif()
