#include "runtime/device.h"

#include <stdatomic.h>

enum { DEVICE_LIMIT = 64 };

static _Atomic(CUcontext) primary_contexts[DEVICE_LIMIT];

int runtime_check_device(int device) {
    int count;
    TRY(cuDeviceGetCount(&count));
    return device >= 0 && device < count && device < DEVICE_LIMIT ? 0 : cudaErrorInvalidDevice;
}

int runtime_primary_context(int device, CUcontext *context) {
    unsigned flags;
    int is_active;
    if (device < 0 || device >= DEVICE_LIMIT || !primary_contexts[device])
        TRY(runtime_check_device(device));
    TRY(cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    *context = primary_contexts[device];
    if (is_active && *context)
        return 0;
    TRY(cuDevicePrimaryCtxRetain(context, device));
    primary_contexts[device] = *context;
    return 0;
}

/* The device whose primary context this is, or -1. */
static int owner_of(CUcontext context) {
    for (int device = 0; device < DEVICE_LIMIT; device++)
        if (primary_contexts[device] == context)
            return device;
    return -1;
}

/* The program may have made a primary context current through the driver. The runtime then holds a
 * reference of its own, and starts the context again after a reset. */
static int adopt_if_primary(CUcontext current) {
    int device, is_active;
    unsigned flags;
    CUcontext primary;
    if (!current || owner_of(current) >= 0)
        return 0;
    TRY(cuCtxGetDevice(&device));
    TRY(cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    if (!is_active || device >= DEVICE_LIMIT || primary_contexts[device])
        return 0;
    TRY(cuDevicePrimaryCtxRetain(&primary, device));
    if (primary != current)
        return cuDevicePrimaryCtxRelease(device);
    primary_contexts[device] = primary;
    return 0;
}

int runtime_ensure_context(void) {
    CUcontext current, primary;
    TRY(cuCtxGetCurrent(&current));
    TRY(adopt_if_primary(current));
    int device = current ? owner_of(current) : runtime_thread.device;
    if (device < 0)
        return 0;
    /* Even a current one may have been reset, by any thread and through either API. */
    TRY(runtime_primary_context(device, &primary));
    return primary == current ? 0 : cuCtxSetCurrent(primary);
}

int runtime_current_device(int *device) {
    CUcontext current;
    TRY(cuCtxGetCurrent(&current));
    *device = current ? owner_of(current) : runtime_thread.device;
    return *device < 0 ? cuCtxGetDevice(device) : 0;
}

RUNTIME_CALL(cudaRuntimeGetVersion, NOTHING, (int *, version)) {
    REQUIRE(version);
    *version = CUDART_VERSION;
    return 0;
}

RUNTIME_CALL(cudaDriverGetVersion, NOTHING, (int *, version)) {
    return cuDriverGetVersion(version);
}

RUNTIME_CALL(cudaGetDeviceCount, NOTHING, (int *, count)) {
    REQUIRE(count);
    TRY(cuInit(0));
    return cuDeviceGetCount(count);
}

RUNTIME_CALL(cudaGetDevice, DRIVER, (int *, device)) {
    REQUIRE(device);
    return runtime_current_device(device);
}

RUNTIME_CALL(cudaSetDevice, DRIVER, (int, device)) {
    CUcontext context;
    TRY(runtime_primary_context(device, &context));
    runtime_thread.device = device;
    return cuCtxSetCurrent(context);
}

static int set_flags(int device, unsigned flags) {
    return cuDevicePrimaryCtxSetFlags(device, flags & ~cudaDeviceMapHost);
}

RUNTIME_CALL(cudaInitDevice, DRIVER, (int, device), (unsigned, device_flags), (unsigned, flags)) {
    CUcontext context;
    TRY(runtime_primary_context(device, &context));
    return flags & cudaInitDeviceFlagsAreValid ? set_flags(device, device_flags) : 0;
}

RUNTIME_CALL(cudaSetValidDevices, DRIVER, (int *, devices), (int, count)) {
    REQUIRE(count >= 0 && (devices || !count));
    for (int i = 0; i < count; i++)
        TRY(runtime_check_device(devices[i]));
    runtime_thread.device = count ? devices[0] : 0;
    return 0;
}

/* The virtual devices are all alike. */
RUNTIME_CALL(cudaChooseDevice, DRIVER, (int *, device), (const struct cudaDeviceProp *, wanted)) {
    REQUIRE(device && wanted);
    *device = 0;
    return 0;
}

RUNTIME_CALL(cudaSetDeviceFlags, CONTEXT, (unsigned, flags)) {
    int device;
    TRY(runtime_current_device(&device));
    return set_flags(device, flags);
}

RUNTIME_CALL(cudaGetDeviceFlags, DRIVER, (unsigned *, flags)) {
    REQUIRE(flags);
    int device, is_active;
    TRY(runtime_current_device(&device));
    TRY(cuDevicePrimaryCtxGetState(device, flags, &is_active));
    *flags |= cudaDeviceMapHost;
    return 0;
}

RUNTIME_CALL_WITHOUT_ARGUMENTS(cudaDeviceReset, DRIVER) {
    int device;
    CUcontext current;
    TRY(cuCtxGetCurrent(&current));
    TRY(adopt_if_primary(current));
    TRY(runtime_current_device(&device));
    return cuDevicePrimaryCtxReset(device);
}

RUNTIME_CALL_WITHOUT_ARGUMENTS(cudaDeviceSynchronize, CONTEXT) {
    return cuCtxSynchronize();
}

RUNTIME_CALL(cudaGetDeviceProperties, DRIVER, (struct cudaDeviceProp *, properties),
             (int, device)) {
    return runtime_fill_properties(properties, device, 13);
}

RUNTIME_CALL(cudaDeviceGetAttribute, DRIVER, (int *, value), (enum cudaDeviceAttr, attribute),
             (int, device)) {
    return cuDeviceGetAttribute(value, attribute, device);
}

RUNTIME_CALL(cudaDeviceGetPCIBusId, DRIVER, (char *, text), (int, length), (int, device)) {
    return cuDeviceGetPCIBusId(text, length, device);
}

RUNTIME_CALL(cudaDeviceGetByPCIBusId, DRIVER, (int *, device), (const char *, text)) {
    return cuDeviceGetByPCIBusId(device, text);
}

RUNTIME_CALL(cudaDeviceSetLimit, CONTEXT, (enum cudaLimit, limit), (size_t, value)) {
    return cuCtxSetLimit(limit, value);
}

RUNTIME_CALL(cudaDeviceGetLimit, CONTEXT, (size_t *, value), (enum cudaLimit, limit)) {
    return cuCtxGetLimit(value, limit);
}

RUNTIME_CALL(cudaDeviceSetCacheConfig, CONTEXT, (enum cudaFuncCache, setting)) {
    return cuCtxSetCacheConfig(setting);
}

RUNTIME_CALL(cudaDeviceGetCacheConfig, CONTEXT, (enum cudaFuncCache *, setting)) {
    return cuCtxGetCacheConfig((CUfunc_cache *)setting);
}

RUNTIME_CALL(cudaDeviceSetSharedMemConfig, CONTEXT, (enum cudaSharedMemConfig, setting)) {
    return cuCtxSetSharedMemConfig(setting);
}

RUNTIME_CALL(cudaDeviceGetSharedMemConfig, CONTEXT, (enum cudaSharedMemConfig *, setting)) {
    return cuCtxGetSharedMemConfig((CUsharedconfig *)setting);
}

RUNTIME_CALL(cudaDeviceGetStreamPriorityRange, CONTEXT, (int *, least), (int *, greatest)) {
    return cuCtxGetStreamPriorityRange(least, greatest);
}

RUNTIME_CALL_WITHOUT_ARGUMENTS(cudaCtxResetPersistingL2Cache, CONTEXT) {
    return cuCtxResetPersistingL2Cache();
}

RUNTIME_CALL(cudaDeviceCanAccessPeer, DRIVER, (int *, answer), (int, device), (int, peer)) {
    return cuDeviceCanAccessPeer(answer, device, peer);
}

RUNTIME_CALL(cudaDeviceGetP2PAttribute, DRIVER, (int *, value), (enum cudaDeviceP2PAttr, attribute),
             (int, source), (int, destination)) {
    return cuDeviceGetP2PAttribute(value, attribute, source, destination);
}

RUNTIME_CALL(cudaDeviceEnablePeerAccess, CONTEXT, (int, peer), (unsigned, flags)) {
    CUcontext context;
    TRY(runtime_primary_context(peer, &context));
    return cuCtxEnablePeerAccess(context, flags);
}

RUNTIME_CALL(cudaDeviceDisablePeerAccess, CONTEXT, (int, peer)) {
    CUcontext context;
    TRY(runtime_primary_context(peer, &context));
    return cuCtxDisablePeerAccess(context);
}

/* These do nothing unless a profiler is attached, and none can be. */
RUNTIME_CALL_WITHOUT_ARGUMENTS(cudaProfilerStart, CONTEXT) {
    return 0;
}

RUNTIME_CALL_WITHOUT_ARGUMENTS(cudaProfilerStop, CONTEXT) {
    return 0;
}

/* A symbol that is not there is an answer, given in `status`, and no error. */
static int find_driver_entry(const char *symbol, void **function, unsigned version,
                             unsigned long long flags,
                             enum cudaDriverEntryPointQueryResult *status) {
    if (flags == cudaEnableDefault && runtime_thread.per_thread_stream)
        flags = cudaEnablePerThreadDefaultStream;
    int error = cuGetProcAddress(symbol, function, (int)version, flags,
                                 (CUdriverProcAddressQueryResult *)status);
    return error == CUDA_ERROR_NOT_FOUND ? 0 : error;
}

RUNTIME_STREAM_CALL(cudaGetDriverEntryPoint, _ptsz, (const char *, symbol), (void **, function),
                    (unsigned long long, flags), (enum cudaDriverEntryPointQueryResult *, status)) {
    return find_driver_entry(symbol, function, CUDART_VERSION, flags, status);
}

RUNTIME_STREAM_CALL(cudaGetDriverEntryPointByVersion, _ptsz, (const char *, symbol),
                    (void **, function), (unsigned, version), (unsigned long long, flags),
                    (enum cudaDriverEntryPointQueryResult *, status)) {
    return find_driver_entry(symbol, function, version, flags, status);
}
