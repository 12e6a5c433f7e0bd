/* The calls that CUDA has gained since 13.0, so that a build from older headers exports them too. A
 * call that cuwhy only forwards has a word for each parameter but its stream. `make
 * compat-versions` holds this list to the newest headers. */
#pragma once

#include <cuda.h>
#include <stdint.h>

typedef uintptr_t api_word;

/* The generator takes a symbol's version from the name of such a typedef, as in cudaTypedefs.h. */
#define LATER_FORM(name, revision, version, stream, ...) \
    CUresult name##revision##stream(__VA_ARGS__);        \
    typedef CUresult (*PFN_##name##_v##version##stream)(__VA_ARGS__)
#define LATER(name, revision, version, ...) LATER_FORM(name, revision, version, , __VA_ARGS__)
#define LATER_ON_STREAM(name, revision, version, ...) \
    LATER(name, revision, version, __VA_ARGS__);      \
    LATER_FORM(name, revision, version, _ptsz, __VA_ARGS__)

#if CUDA_VERSION < 13010
LATER(cuMulticastBindMem, _v2, 13010, api_word a, api_word b, api_word c, api_word d, api_word e,
      api_word f, api_word g);
LATER(cuMulticastBindAddr, _v2, 13010, api_word a, api_word b, api_word c, api_word d, api_word e,
      api_word f);
LATER(cuGraphNodeGetContainingGraph, , 13010, api_word a, api_word b);
LATER(cuGraphNodeGetLocalId, , 13010, api_word a, api_word b);
LATER(cuGraphNodeGetToolsId, , 13010, api_word a, api_word b);
LATER(cuGraphGetId, , 13010, api_word a, api_word b);
LATER(cuGraphExecGetId, , 13010, api_word a, api_word b);
LATER(cuDevSmResourceSplit, , 13010, api_word a, api_word b, api_word c, api_word d, api_word e,
      api_word f);
LATER_ON_STREAM(cuStreamGetDevResource, , 13010, CUstream stream, api_word b, api_word c);
#endif

#if CUDA_VERSION < 13020
LATER(cuKernelGetParamCount, , 13020, api_word a, api_word b);
LATER(cuFuncGetParamCount, , 13020, api_word a, api_word b);
LATER(cuGraphNodeGetParams, , 13020, api_word a, api_word b);
LATER(cuCoredumpRegisterStartCallback, , 13020, api_word a, api_word b, api_word c);
LATER(cuCoredumpRegisterCompleteCallback, , 13020, api_word a, api_word b, api_word c);
LATER(cuCoredumpDeregisterStartCallback, , 13020, api_word a);
LATER(cuCoredumpDeregisterCompleteCallback, , 13020, api_word a);
LATER_ON_STREAM(cuMemcpyWithAttributesAsync, , 13020, api_word a, api_word b, api_word c,
                api_word d, CUstream stream);
LATER_ON_STREAM(cuMemcpy3DWithAttributesAsync, , 13020, api_word a, api_word b, CUstream stream);
LATER_ON_STREAM(cuLaunchHostFunc, _v2, 13010, CUstream stream, CUhostFn function, void *data,
                unsigned mode);
LATER_ON_STREAM(cuStreamBeginCaptureToCig, , 13010, CUstream stream, api_word b);
LATER_ON_STREAM(cuStreamEndCaptureToCig, , 13010, CUstream stream);
#endif

#if CUDA_VERSION < 13030
LATER(cuLogicalEndpointIdReserve, , 13030, api_word a, api_word b);
LATER(cuLogicalEndpointIdRelease, , 13030, api_word a, api_word b);
LATER(cuLogicalEndpointCreate, , 13030, api_word a, api_word b);
LATER(cuLogicalEndpointAddDevice, , 13030, api_word a, api_word b);
LATER(cuLogicalEndpointDestroy, , 13030, api_word a);
LATER(cuLogicalEndpointBindAddr, , 13030, api_word a, api_word b, api_word c, api_word d,
      api_word e, api_word f);
LATER(cuLogicalEndpointBindMem, , 13030, api_word a, api_word b, api_word c, api_word d, api_word e,
      api_word f, api_word g);
LATER(cuLogicalEndpointUnbind, , 13030, api_word a, api_word b, api_word c, api_word d);
LATER(cuLogicalEndpointExport, , 13030, api_word a, api_word b, api_word c);
LATER(cuLogicalEndpointImport, , 13030, api_word a, api_word b, api_word c);
LATER(cuLogicalEndpointGetLimits, , 13030, api_word a, api_word b, api_word c);
LATER(cuLogicalEndpointQuery, , 13030, api_word a, api_word b, api_word c);
LATER_ON_STREAM(cuStreamBeginRecaptureToGraph, , 13030, CUstream stream, api_word b, api_word c,
                api_word d, api_word e);
#endif

#if CUDA_VERSION < 13040
LATER(cuDeviceGetFabricClusterUuid, , 13040, api_word a, api_word b);
LATER(cuDeviceGetCliqueCount, , 13040, api_word a, api_word b);
LATER(cuDeviceGetCliqueInfo, , 13040, api_word a, api_word b, api_word c);
LATER(cuMemGetLocationInfo, , 13040, api_word a, api_word b, api_word c, api_word d, api_word e);
LATER(cuGraphAddNode, _v3, 13040, CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
      const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *parameters);
LATER(cuGraphNodeSetParams, _v2, 13040, CUgraphNode node, CUgraphNodeParams *parameters);
LATER(cuCheckpointOperationComplete, , 13040, api_word a);
#endif

#if CUDA_VERSION < 13050
LATER(cuTensorMapSetAllocationClass, , 13050, api_word a, api_word b, api_word c);
LATER_ON_STREAM(cuFabricCpyBatchAsync, , 13050, api_word a, api_word b, api_word c,
                CUstream stream);
#endif
