cuwhy_part(exec_ops ptx base m)
# Contraction would make results depend on the host's instruction set.
target_compile_options(exec_ops PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)

# The lane loops are nearly all inlined code, whose debug information costs more than compiling it.
set(loop_options -O3 -g1)
set(avx2_options ${loop_options} -mavx2 -mfma -mf16c -mbmi -mbmi2)
set(avx512_options ${avx2_options} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mavx512cd
  -mprefer-vector-width=512)
if(CUWHY_SANITIZE)
  list(APPEND avx2_options -O1)
  list(APPEND avx512_options -O1)
  list(APPEND loop_options -O1)
endif()
set_source_files_properties(lanes/hot_baseline.c warp/loops_baseline.c warp/matrix_move.c
    warp/texture.c
    PROPERTIES COMPILE_OPTIONS "${loop_options}")
set_source_files_properties(lanes/hot_avx2.c warp/loops_avx2.c
    PROPERTIES COMPILE_OPTIONS "${avx2_options}")
set_source_files_properties(lanes/hot_avx512.c warp/loops_avx512.c
    PROPERTIES COMPILE_OPTIONS "${avx512_options}")
# glibc's test for a processor's feature shifts a 1 into the sign bit.
set_source_files_properties(lanes/decode.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift-base)
