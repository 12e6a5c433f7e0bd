# Objects and not an archive, so that libcuda keeps the exports that nothing in it calls.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(checks OBJECT ${sources})
target_link_libraries(checks PUBLIC ledger m)

# ThreadSanitizer calls sigaction, and so ours, before it can run instrumented code.
if(CUWHY_SANITIZE STREQUAL thread)
  set_source_files_properties(segfault.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()
