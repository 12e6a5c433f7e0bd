include(${PROJECT_SOURCE_DIR}/cmake/RuntimeNames.cmake)

function(cuwhy_runtime_library target version search_path)
  set(export_list ${CMAKE_CURRENT_BINARY_DIR}/exports${version}.map)
  configure_file(exports.map.in ${export_list} @ONLY)
  add_library(${target} SHARED ${ARGN})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${export_list} LINKER:-Bsymbolic LINKER:-z,nodelete LINKER:-z,defs)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME libcudart.so.${version} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CUWHY_LIB_DIR}/virtual
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${search_path} LINK_DEPENDS ${export_list})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c)
cuwhy_runtime_library(cudart13 13 "$ORIGIN/.." ${sources})
target_link_libraries(cudart13 PRIVATE cuda cuda_headers runtime_names image host)
# The two APIs have an enum each for the same thing, with the same values.
target_compile_options(cudart13 PRIVATE -Wno-enum-conversion -Wno-deprecated-declarations)
# A debugger would take a weak definition that has been replaced for the real one.
set_source_files_properties(exports.c PROPERTIES COMPILE_OPTIONS -g0)

cuwhy_runtime_library(cudart12 12 "$ORIGIN" shim/shim.c)
target_link_libraries(cudart12 PRIVATE cudart13 runtime_names)
