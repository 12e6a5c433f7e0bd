file(GLOB sources CONFIGURE_DEPENDS *.c ${CMAKE_SYSTEM_PROCESSOR}/*.c)
add_library(host STATIC ${sources})
target_link_libraries(host PUBLIC base ${CMAKE_DL_LIBS})

# Only libcuda may replace the C library's functions, so the files that do are objects of their own.
file(GLOB replacements CONFIGURE_DEPENDS replacements/*.c)
add_library(host_interposing OBJECT ${replacements})
target_link_libraries(host_interposing PUBLIC host)

# ThreadSanitizer calls sigaction, and so ours, before it can run instrumented code.
if(CUWHY_SANITIZE STREQUAL thread)
  set_source_files_properties(libc.c segfault.c signal_mask.c replacements/signals.c
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()
