# Lists of the runtime API's functions and of both APIs' error codes, read from the installed
# headers: runtime_names.def, runtime_errors.def and driver_errors.def. Link `runtime_names`.
include_guard(GLOBAL)

function(cuwhy_write_runtime_names folder)
  set(names)
  foreach(header cuda_runtime_api cuda_gl_interop cuda_egl_interop cuda_vdpau_interop)
    if(EXISTS ${CUWHY_CUDA_INCLUDE}/${header}.h)
      file(READ ${CUWHY_CUDA_INCLUDE}/${header}.h text)
      string(REGEX MATCHALL "CUDARTAPI +cuda[A-Za-z0-9_]+|API_PT(DS|SZ)\\(cuda[A-Za-z0-9_]+" found
        "${text}")
      list(APPEND names ${found})
    endif()
  endforeach()
  list(TRANSFORM names REPLACE "CUDARTAPI +" "")
  list(TRANSFORM names REPLACE "API_PTDS\\((.*)" "\\1_ptds")
  list(TRANSFORM names REPLACE "API_PTSZ\\((.*)" "\\1_ptsz")
  list(APPEND names ${ARGN})
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  list(TRANSFORM names REPLACE "(.+)" "RUNTIME_NAME(\\1)\n")
  list(JOIN names "" text)
  file(CONFIGURE OUTPUT ${folder}/runtime_names.def CONTENT "${text}")

  file(READ ${CUWHY_CUDA_INCLUDE}/driver_types.h text)
  string(REGEX MATCHALL "\n +cuda(Success|Error[A-Za-z0-9]+) += +[0-9]+" errors "${text}")
  list(TRANSFORM errors REPLACE "\n +([A-Za-z0-9]+) += +([0-9]+)" "RUNTIME_ERROR(\\1, \\2)\n")
  list(JOIN errors "" text)
  file(CONFIGURE OUTPUT ${folder}/runtime_errors.def CONTENT "${text}")

  file(READ ${CUWHY_CUDA_INCLUDE}/cuda.h text)
  string(REGEX MATCHALL "\n +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += +[0-9]+" errors "${text}")
  list(TRANSFORM errors REPLACE "\n +([A-Z0-9_]+) += +([0-9]+)" "DRIVER_ERROR(\\1, \\2)\n")
  list(JOIN errors "" text)
  file(CONFIGURE OUTPUT ${folder}/driver_errors.def CONTENT "${text}")
endfunction()

# The calls that came after CUDA 13.0, so that a build from older headers can refuse them by name.
set(later_runtime_names
  cudaDevResourceGenerateDesc cudaDevSmResourceSplit cudaDevSmResourceSplitByCount
  cudaDeviceGetDevResource cudaDeviceGetExecutionCtx cudaExecutionCtxDestroy
  cudaExecutionCtxGetDevResource cudaExecutionCtxGetDevice cudaExecutionCtxGetId
  cudaExecutionCtxRecordEvent cudaExecutionCtxStreamCreate cudaExecutionCtxSynchronize
  cudaExecutionCtxWaitEvent cudaFuncGetParamCount cudaGraphConditionalHandleCreate_v2
  cudaGraphExecGetId cudaGraphGetId cudaGraphNodeGetContainingGraph cudaGraphNodeGetLocalId
  cudaGraphNodeGetParams cudaGraphNodeGetToolsId cudaGreenCtxCreate cudaLaunchHostFunc_v2
  cudaLaunchHostFunc_v2_ptsz cudaMemGetLocationInfo cudaMemcpy3DWithAttributesAsync
  cudaMemcpy3DWithAttributesAsync_ptsz cudaMemcpyWithAttributesAsync
  cudaMemcpyWithAttributesAsync_ptsz cudaStreamBeginRecaptureToGraph
  cudaStreamBeginRecaptureToGraph_ptsz cudaStreamGetDevResource cudaStreamGetDevResource_ptsz)

# The others given here are exported by NVIDIA's library and declared in none of those headers.
cuwhy_write_runtime_names(${PROJECT_BINARY_DIR}/generated ${later_runtime_names}
  cudaProfilerStart cudaProfilerStop
  __cudaGetKernel __cudaInitModule __cudaLaunchKernel __cudaLaunchKernel_ptsz
  __cudaPopCallConfiguration __cudaPushCallConfiguration __cudaRegisterFatBinary
  __cudaRegisterFatBinaryEnd __cudaRegisterFunction __cudaRegisterHostVar __cudaRegisterManagedVar
  __cudaRegisterUnifiedTable __cudaRegisterVar __cudaUnregisterFatBinary)
add_library(runtime_names INTERFACE)
target_include_directories(runtime_names INTERFACE ${PROJECT_BINARY_DIR}/generated)
