# The API's table is generated from the installed headers. __CUDA_API_VERSION_INTERNAL makes them
# declare every exported symbol, old versions included, under its own name.
add_executable(generate_api generator/main.c generator/declarations.c)
target_link_libraries(generate_api PRIVATE base)
set(generated api_entries.def api_handlers.h api_exports.def api_constants.def)
add_custom_command(OUTPUT ${generated}
  COMMAND ${CMAKE_C_COMPILER} -E -P -D__CUDA_API_VERSION_INTERNAL -I${PROJECT_SOURCE_DIR}/src
    -isystem ${CUWHY_CUDA_INCLUDE} -x c ${CMAKE_CURRENT_SOURCE_DIR}/generator/input.h -o api.i
  COMMAND generate_api api.i
  DEPENDS generate_api generator/input.h extras.h later_calls.h ${CUWHY_CUDA_INCLUDE}/cuda.h
  VERBATIM)
add_custom_target(api_generated DEPENDS ${generated})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(api STATIC ${sources})
add_dependencies(api api_generated)
target_compile_definitions(api PUBLIC __CUDA_API_VERSION_INTERNAL)
target_include_directories(api PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(api PUBLIC host base cuda_headers)
