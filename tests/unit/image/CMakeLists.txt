# A build for the demonstration may have no nvcc of CUDA 13. `make unit` fetches one.
find_program(NVCC nvcc NO_CACHE)
execute_process(COMMAND ${NVCC} --version OUTPUT_VARIABLE nvcc_version ERROR_QUIET)
if(NOT nvcc_version MATCHES "release 13")
  return()
endif()
set(source ${CMAKE_CURRENT_SOURCE_DIR}/samples/kernels.cu)
set(samples kernels.ptx kernels.cubin zstd.fatbin lz4.fatbin)
add_custom_command(OUTPUT ${samples}
  COMMAND ${NVCC} -arch=sm_80 -lineinfo -ptx ${source} -o kernels.ptx
  COMMAND ${NVCC} -arch=sm_90 -lineinfo -cubin kernels.ptx -o kernels.cubin
  COMMAND ${NVCC} -fatbin kernels.ptx -o zstd.fatbin -Xfatbin=-compress-all
    -gencode=arch=compute_80,code=[sm_86,compute_80] -gencode=arch=compute_90a,code=sm_90a
  COMMAND ${NVCC} -fatbin kernels.ptx -o lz4.fatbin -Xfatbin=-compress-all --compress-mode=speed
    -gencode=arch=compute_80,code=[sm_86,compute_80] -gencode=arch=compute_90a,code=sm_90a
  DEPENDS ${source} VERBATIM)
add_custom_target(image_samples DEPENDS ${samples})

add_compile_definitions(SAMPLES="${CMAKE_CURRENT_BINARY_DIR}/")
cuwhy_unit_tests(image)
add_dependencies(image_test_image image_samples)
