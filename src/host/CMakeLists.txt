# Only libcuda may replace the C library's functions, so the files that do are objects of their own.
set(interposing ${CMAKE_CURRENT_SOURCE_DIR}/segfault.c)
add_library(host_interposing OBJECT ${interposing})
target_link_libraries(host_interposing PUBLIC host)
# ThreadSanitizer calls sigaction, and so ours, before it can run instrumented code.
if(CUWHY_SANITIZE STREQUAL thread)
  target_compile_options(host_interposing PRIVATE -fno-sanitize=thread)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${interposing})
add_library(host STATIC ${sources})
target_link_libraries(host PUBLIC base ${CMAKE_DL_LIBS})
