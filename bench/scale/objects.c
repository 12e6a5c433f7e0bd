/* Jobs that hold many objects of one kind. Cost that grows with the square of their number shows as
 * a tenfold cost for each at the larger size. */
#include "jobs.h"

#include "base/heap.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH(index) for (size_t index = 0; index < count; index++)

void make_contexts(size_t count) {
    CUcontext *contexts = HEAP_ARRAY(CUcontext, count);
    EACH(i) {
        OK(cuCtxCreate(&contexts[i], NULL, 0, 0));
        launch_small(load_small_kernel(), allocate(), NULL);
        OK(cuCtxPopCurrent(NULL));
    }
    EACH(i) {
        OK(cuCtxDestroy(contexts[i]));
    }
    free((void *)contexts);
}

void make_resets(size_t count) {
    EACH(i) {
        OK(cuDevicePrimaryCtxReset(0));
        use_primary_context();
        launch_small(load_small_kernel(), allocate(), NULL);
    }
}

void make_modules(size_t count) {
    CUmodule *modules = HEAP_ARRAY(CUmodule, count);
    CUdeviceptr out = allocate();
    EACH(i) {
        CUfunction kernel = load_small_kernel();
        OK(cuFuncGetModule(&modules[i], kernel));
        launch_small(kernel, out, NULL);
    }
    EACH(i) {
        OK(cuModuleUnload(modules[i]));
    }
    free((void *)modules);
}

void make_kernels(size_t count) {
    char *ptx = make_ptx(count, 0), name[32];
    CUmodule module;
    CUdeviceptr out = allocate();
    OK(cuModuleLoadData(&module, ptx));
    EACH(i) {
        CUfunction kernel;
        snprintf(name, sizeof name, "kernel%zu", i);
        OK(cuModuleGetFunction(&kernel, module, name));
        launch_small(kernel, out, NULL);
    }
    OK(cuModuleUnload(module));
    free(ptx);
}

void make_streams(size_t count) {
    CUstream *streams = HEAP_ARRAY(CUstream, count);
    CUfunction kernel = load_small_kernel();
    EACH(i) {
        OK(cuStreamCreate(&streams[i], 0));
        launch_small(kernel, allocate(), streams[i]);
    }
    EACH(i) {
        OK(cuStreamSynchronize(streams[i]));
        OK(cuStreamDestroy(streams[i]));
    }
    free((void *)streams);
}

void make_events(size_t count) {
    CUevent *events = HEAP_ARRAY(CUevent, count);
    CUfunction kernel = load_small_kernel();
    CUdeviceptr out = allocate();
    CUstream streams[2];
    for (size_t i = 0; i < 2; i++)
        OK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    EACH(i) {
        OK(cuEventCreate(&events[i], 0));
        launch_small(kernel, out, streams[i % 2]);
        OK(cuEventRecord(events[i], streams[i % 2]));
        OK(cuStreamWaitEvent(streams[(i + 1) % 2], events[i], 0));
    }
    EACH(i) {
        OK(cuEventDestroy(events[i]));
    }
    free((void *)events);
}

/* After `dependency`, unless that is null. */
static CUgraphNode add_node(CUgraph graph, CUgraphNode dependency, CUfunction kernel,
                            CUdeviceptr out) {
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS parameters = {
        kernel, 1, 1, 1, 32, 1, 1, .kernelParams = (void *[]){&out, &(unsigned){0}}};
    OK(cuGraphAddKernelNode(&node, graph, &dependency, dependency != NULL, &parameters));
    return node;
}

static void launch_and_destroy(CUgraph graph) {
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

void make_chain(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUgraph graph;
    CUgraphNode last = NULL;
    OK(cuGraphCreate(&graph, 0));
    EACH(i) {
        last = add_node(graph, last, kernel, allocate());
    }
    launch_and_destroy(graph);
}

/* All the nodes lie side by side, between a first and a last. */
void make_wide_graph(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    CUgraphNode first = add_node(graph, NULL, kernel, allocate());
    CUgraphNode last = add_node(graph, NULL, kernel, allocate());
    EACH(i) {
        CUgraphNode node = add_node(graph, first, kernel, allocate());
        OK(cuGraphAddDependencies(graph, &node, &last, NULL, 1));
    }
    launch_and_destroy(graph);
}

static void use_from_both_sides(CUfunction kernel, CUdeviceptr buffer) {
    *(float *)buffer = 1;
    launch_small(kernel, buffer, NULL);
    OK(cuCtxSynchronize());
}

void make_managed(size_t count) {
    CUdeviceptr *buffers = HEAP_ARRAY(CUdeviceptr, count);
    CUfunction kernel = load_small_kernel();
    EACH(i) {
        OK(cuMemAllocManaged(&buffers[i], 128, CU_MEM_ATTACH_GLOBAL));
        use_from_both_sides(kernel, buffers[i]);
    }
    EACH(i) {
        OK(cuMemFree(buffers[i]));
    }
    free(buffers);
}

void make_pinned(size_t count) {
    void **buffers = HEAP_ARRAY(void *, count);
    CUfunction kernel = load_small_kernel();
    EACH(i) {
        OK(cuMemAllocHost(&buffers[i], 128));
        use_from_both_sides(kernel, (CUdeviceptr)buffers[i]);
    }
    EACH(i) {
        OK(cuMemFreeHost(buffers[i]));
    }
    free((void *)buffers);
}

/* One reserved range grows by a granule at a time, and then shrinks. */
void make_mappings(size_t count) {
    const size_t granule = 2 << 20;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = access.location};
    CUfunction kernel = load_small_kernel();
    CUdeviceptr base;
    OK(cuMemAddressReserve(&base, count * granule, 0, 0, 0));
    EACH(i) {
        CUmemGenericAllocationHandle memory;
        OK(cuMemCreate(&memory, granule, &kind, 0));
        OK(cuMemMap(base + i * granule, granule, 0, memory, 0));
        OK(cuMemSetAccess(base + i * granule, granule, &access, 1));
        OK(cuMemRelease(memory));
        launch_small(kernel, base + i * granule, NULL);
    }
    EACH(i) {
        OK(cuMemUnmap(base + i * granule, granule));
    }
    OK(cuMemAddressFree(base, count * granule));
}

void make_textures(size_t count) {
    CUtexObject *textures = HEAP_ARRAY(CUtexObject, count);
    CUfunction kernel = load_small_kernel();
    EACH(i) {
        CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_LINEAR,
                                       .res.linear = {allocate(), CU_AD_FORMAT_FLOAT, 1, 128}};
        OK(cuTexObjectCreate(&textures[i], &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
        launch_small(kernel, resource.res.linear.devPtr, NULL);
    }
    EACH(i) {
        OK(cuTexObjectDestroy(textures[i]));
    }
    free(textures);
}

static void *launch_on_own_stream(void *kernel) {
    use_primary_context();
    launch_small(kernel, allocate(), CU_STREAM_PER_THREAD);
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    return NULL;
}

/* One after another. */
void make_threads(size_t count) {
    CUfunction kernel = load_small_kernel();
    EACH(i) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, launch_on_own_stream, kernel) ||
           pthread_join(thread, NULL));
    }
}

void make_warnings(size_t count) {
    CUfunction kernel = load_small_kernel();
    CUmodule module;
    char name[32];
    OK(cuFuncGetModule(&module, kernel));
    EACH(i) {
        snprintf(name, sizeof name, "absent%zu", i);
        OK(cuModuleGetFunction(&kernel, module, name) != CUDA_ERROR_NOT_FOUND);
    }
}
