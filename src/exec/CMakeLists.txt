add_subdirectory(ops)

file(GLOB sources CONFIGURE_DEPENDS *.c lower/*.c run/*.c loops/*.c checks/*.c checks/*/*.c)
add_library(exec STATIC ${sources})
target_link_libraries(exec PUBLIC exec_ops ptx host base)
target_compile_options(exec PRIVATE -mpopcnt -fno-strict-aliasing)
# Small structs are written a field at a time, and reading them back by vectors stalls.
target_compile_options(exec PRIVATE -fno-tree-slp-vectorize)

set_source_files_properties(run/simd_baseline.c checks/race/race.c checks/race/runs.c checks/race/scattered.c
  checks/trace/sightings.c
  PROPERTIES COMPILE_OPTIONS "-O3")
set_source_files_properties(run/warp.c run/whole_warps.c checks/race/copies.c
  PROPERTIES COMPILE_OPTIONS "-O3")
set_source_files_properties(run/affine.c run/access.c run/access_plan.c checks/footprint/footprint.c
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-tree-vectorize")
set_source_files_properties(run/simd_avx2.c PROPERTIES COMPILE_OPTIONS "-O3;-mavx2;-mtune=haswell")
set_source_files_properties(run/simd_avx512.c PROPERTIES
  COMPILE_OPTIONS "-O3;-mavx512f;-mavx512vl;-mavx512bw;-mavx512dq")
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # Its string instructions take longer to start than a small struct takes to clear.
  target_compile_options(exec PRIVATE -mmemset-strategy=unrolled_loop:256:noalign,libcall:-1:noalign)
  # It would otherwise merge the interpreter's jumps into one, which the processor predicts worse.
  set_source_files_properties(run/interpret.c PROPERTIES COMPILE_OPTIONS "-fno-gcse;-fno-crossjumping")
endif()
