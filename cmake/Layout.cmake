# What lies beside the command and the libraries, in the build tree and in an installation.

# Numba opens libcuda.so. A wheel cannot hold a link, and a copy would be a second driver, so this is
# a library that depends on the real one, and only tells it that it was opened.
set_property(TARGET cuda PROPERTY SUFFIX .so.1)
file(CONFIGURE OUTPUT cuda_alias.c CONTENT [[
void cuwhy_opened_by_plain_name(void) __attribute__((weak));
__attribute__((constructor)) static void announce(void) {
    if (cuwhy_opened_by_plain_name)
        cuwhy_opened_by_plain_name();
}
]])
add_library(cuda_alias SHARED ${PROJECT_BINARY_DIR}/cuda_alias.c)
target_link_libraries(cuda_alias PRIVATE cuda)
target_link_options(cuda_alias PRIVATE LINKER:-soname,libcuda.so,--no-as-needed)
set_target_properties(cuda_alias PROPERTIES
  OUTPUT_NAME cuda NO_SONAME ON LIBRARY_OUTPUT_DIRECTORY ${CUWHY_LIB_DIR}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

file(MAKE_DIRECTORY ${CUWHY_LIB_DIR}/python)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/cuwhy ${CUWHY_LIB_DIR}/python/cuwhy SYMBOLIC)

# A file under share/ that the command itself prints.
function(cuwhy_shared_file path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${file} COMMAND cuwhy ${ARGN} > ${file} DEPENDS cuwhy VERBATIM)
  set(shared_files ${shared_files} ${file} PARENT_SCOPE)
endfunction()

cuwhy_shared_file(man/man1/cuwhy.1 manual)
cuwhy_shared_file(bash-completion/completions/cuwhy completion bash)
cuwhy_shared_file(zsh/site-functions/_cuwhy completion zsh)
add_custom_target(shared_files ALL DEPENDS ${shared_files})

# Installers put a wheel's scripts in PREFIX/bin and its data in PREFIX, which is the same layout.
set(bin_destination bin)
set(prefix_destination .)
if(SKBUILD)
  set(bin_destination ${SKBUILD_SCRIPTS_DIR})
  set(prefix_destination ${SKBUILD_DATA_DIR})
endif()
set(lib_destination ${prefix_destination}/lib/cuwhy)

# Installs each shared library that a part builds under lib/cuwhy, in the same place.
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  get_property(part_targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  list(APPEND targets ${part_targets})
endforeach()
get_property(top_targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets top_targets)
  get_target_property(folder ${target} LIBRARY_OUTPUT_DIRECTORY)
  if(folder)
    file(RELATIVE_PATH place ${CUWHY_LIB_DIR} ${folder})
    install(TARGETS ${target} LIBRARY DESTINATION ${lib_destination}/${place} NAMELINK_SKIP)
  endif()
endforeach()
install(TARGETS cuwhy RUNTIME DESTINATION ${bin_destination})
install(DIRECTORY ${CUWHY_LIB_DIR}/virtual/openblas DESTINATION ${lib_destination}/virtual OPTIONAL)
install(DIRECTORY python/cuwhy DESTINATION ${lib_destination}/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share DESTINATION ${prefix_destination})
install(FILES LICENSE DESTINATION ${prefix_destination}/share/doc/cuwhy)
if(CUWHY_STATIC)
  install(DIRECTORY licenses DESTINATION ${prefix_destination}/share/doc/cuwhy)
endif()
