# Handlers replace weak defaults, which objects do and archives do not.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(cuda SHARED ${sources})
target_link_libraries(cuda PRIVATE checks ledger host_interposing instrument vgpu)
cuwhy_clear_with_stores(cuda)
set(export_list ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(hot_path ${CMAKE_CURRENT_SOURCE_DIR}/hot_path.ld)
target_link_options(cuda PRIVATE LINKER:-T,${hot_path}
  LINKER:--version-script=${export_list} LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(cuda PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CUWHY_LIB_DIR} LINK_DEPENDS "${export_list};${hot_path}")
