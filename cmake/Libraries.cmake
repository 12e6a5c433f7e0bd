# The outside libraries, each as a target of its own name. A wheel links them statically, hidden from
# the program, which may have other versions of the same ones.
option(CUWHY_STATIC "Link the outside libraries statically, where the system has them so" OFF)

set(fetched ${PROJECT_BINARY_DIR}/libraries)
find_program(CUWHY_APT apt-get)

function(cuwhy_find_library name header)
  if(CUWHY_STATIC)
    set(archive lib${name}.a)
  endif()
  list(PREPEND CMAKE_PREFIX_PATH ${fetched}/usr)
  find_library(CUWHY_${name}_LIBRARY NAMES ${archive} ${name})
  find_path(CUWHY_${name}_INCLUDE ${header})
endfunction()

function(cuwhy_fetch_libraries missing)
  if(CUWHY_STATIC AND CUWHY_APT AND NOT EXISTS ${fetched}/usr)
    message(STATUS "lib${missing} is missing, so the distribution's packages are unpacked in ${fetched}")
    execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/fetch-libraries ${fetched})
  endif()
endfunction()

function(cuwhy_library name header)
  cuwhy_find_library(${name} ${header})
  if(NOT CUWHY_${name}_LIBRARY)
    cuwhy_fetch_libraries(${name})
    cuwhy_find_library(${name} ${header})
  endif()
  if(NOT CUWHY_${name}_LIBRARY OR NOT CUWHY_${name}_INCLUDE)
    message(FATAL_ERROR "lib${name} is missing. To get all that cuwhy needs:\n"
      "  apt install libdw-dev libjansson-dev libzstd-dev liblz4-dev libxxhash-dev\n"
      "  dnf install elfutils-devel jansson-devel libzstd-devel lz4-devel xxhash-devel")
  endif()
  add_library(${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${CUWHY_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${CUWHY_${name}_INCLUDE}
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

cuwhy_library(zstd zstd.h)
cuwhy_library(lz4 lz4.h)
cuwhy_library(xxhash xxhash.h)
cuwhy_library(jansson jansson.h)
if(CUWHY_STATIC)
  cuwhy_library(z zlib.h)
  set(elf_needs z zstd)
  add_link_options(LINKER:--exclude-libs,libzstd.a:liblz4.a:libxxhash.a)
endif()
cuwhy_library(elf libelf.h ${elf_needs})
cuwhy_library(dw elfutils/libdw.h elf)

# GCC's demangler is always linked statically: loading libstdc++ inside the program would take the
# loader's lock. It is plain C, and nothing else of the archive is linked.
find_library(CUWHY_demangler_LIBRARY libsupc++.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
if(NOT CUWHY_demangler_LIBRARY)
  cuwhy_fetch_libraries(supc++)
  file(GLOB fetched_gcc ${fetched}/usr/lib/gcc/*/*)
  find_library(CUWHY_demangler_LIBRARY libsupc++.a HINTS ${fetched_gcc})
endif()
if(NOT CUWHY_demangler_LIBRARY)
  message(FATAL_ERROR "libsupc++.a is missing. To get it:\n"
    "  apt install g++\n"
    "  dnf install libstdc++-static")
endif()
add_library(demangler INTERFACE)
target_link_libraries(demangler INTERFACE ${CUWHY_demangler_LIBRARY})
target_link_options(demangler INTERFACE LINKER:--exclude-libs,libsupc++.a)
