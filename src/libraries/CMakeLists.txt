# The rows are part of libcuda. A folder that builds a library of its own lies two levels down.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
target_sources(cuda PRIVATE ${sources})
target_link_libraries(cuda PRIVATE m)
# A row leaves out the functions that it lacks.
set_source_files_properties(${sources} TARGET_DIRECTORY cuda
  PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)

# An empty library of each name, so that a program starts where NVIDIA's is not installed. Its
# exports are replaced like the real one's, and cli/placeholders.h says why each has a folder.
# `scripts/list-library-exports` writes the lists.
file(GLOB lists CONFIGURE_DEPENDS placeholders/*.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list STEM LAST_ONLY soname)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
  file(READ ${list} names)
  string(REGEX REPLACE "([A-Za-z0-9_]+)" "NAME(\\1)" names "${names}")
  file(CONFIGURE OUTPUT ${soname}.c CONTENT
    "static int absent(void) { return 1; }
#define NAME(name) int name(void) __attribute__((alias(\"absent\"), visibility(\"default\")));
${names}")
  file(CONFIGURE OUTPUT ${soname}.map CONTENT "${soname} { global: cu*; local: *; };\n")
  string(MAKE_C_IDENTIFIER placeholder_${soname} target)
  add_library(${target} SHARED ${CMAKE_CURRENT_BINARY_DIR}/${soname}.c)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${soname}.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${soname} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${CUWHY_LIB_DIR}/virtual/placeholders/${soname})
endforeach()

# OpenBLAS comes from its wheel, which pip puts on the prefix path, and is loaded only when needed.
file(GLOB environments $ENV{VENV}/lib/python*/site-packages)
find_file(CUWHY_OPENBLAS scipy_openblas32/lib/libscipy_openblas.so NO_DEFAULT_PATH
  HINTS ${CMAKE_PREFIX_PATH} ${environments})
if(EXISTS ${CUWHY_OPENBLAS})
  cmake_path(GET CUWHY_OPENBLAS PARENT_PATH folder)
  file(GLOB licence ${folder}/../../scipy_openblas32-*.dist-info/licenses/LICENSE.txt)
  file(COPY ${CUWHY_OPENBLAS} ${licence} DESTINATION ${CUWHY_LIB_DIR}/virtual/openblas)
else()
  message(WARNING "OpenBLAS is missing, so cuBLAS and cuSOLVER will not run on the virtual GPU. "
    "`make` and `pip install .` fetch it; or pass -DCUWHY_OPENBLAS=FILE.")
endif()

# KISS FFT is one header. The library made of it is loaded at the first transform.
list(PREPEND CMAKE_PREFIX_PATH ${fetched}/usr)
find_path(CUWHY_KISSFFT_INCLUDE kissfft/kissfft.hh)
if(NOT CUWHY_KISSFFT_INCLUDE)
  cuwhy_fetch_libraries(kissfft)
  find_path(CUWHY_KISSFFT_INCLUDE kissfft/kissfft.hh)
endif()
include(CheckLanguage)
check_language(CXX)
if(CUWHY_KISSFFT_INCLUDE AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_library(cuwhy_transform MODULE cufft/transform/transform.cpp)
  target_include_directories(cuwhy_transform SYSTEM PRIVATE ${CUWHY_KISSFFT_INCLUDE})
  # Unused parts of libstdc++, and a static libgcc, would tie the wheel to the builder's glibc.
  target_link_options(cuwhy_transform PRIVATE
    -static-libstdc++ LINKER:--exclude-libs,ALL,--gc-sections)
  set_target_properties(cuwhy_transform PROPERTIES
    COMPILE_OPTIONS "-Wall;-Wextra;-fcx-limited-range" CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${CUWHY_LIB_DIR}/virtual)
else()
  message(WARNING "KISS FFT or a C++ compiler is missing, so cuFFT will not run on the virtual GPU:\n"
    "  apt install libkissfft-dev g++\n"
    "  dnf install kiss-fft-devel gcc-c++")
endif()
