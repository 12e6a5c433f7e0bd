# A static library NAME of every C file under the current folder. The rest are its dependencies.
function(cuwhy_part name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# For hot code: GCC's string instructions take longer to start than a small struct takes to clear.
function(cuwhy_clear_with_stores target)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE
      -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
  endif()
endfunction()

# A cmocka program for each test_*.c in the current folder, linked with the folder's other C files
# and the given parts. Tests run in their source folder, beside their data.
function(cuwhy_unit_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME group)
  file(GLOB tests CONFIGURE_DEPENDS test_*.c)
  file(GLOB helpers CONFIGURE_DEPENDS *.c)
  list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
  set(libraries ${ARGN} cmocka)
  if(helpers)
    add_library(${group}_helpers STATIC ${helpers})
    target_link_libraries(${group}_helpers PUBLIC ${libraries})
    set(libraries ${group}_helpers)
  endif()
  foreach(source IN LISTS tests)
    cmake_path(GET source STEM name)
    add_executable(${group}_${name} ${source})
    target_link_libraries(${group}_${name} PRIVATE ${libraries})
    add_dependencies(unit_tests ${group}_${name})
    add_test(NAME ${group}_${name} COMMAND ${group}_${name}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  endforeach()
endfunction()
