// Texture and surface objects that outlive what they need:  PROGRAM NAME [fixed]
#include "scenario.h"

enum { WIDTH = 128, BYTES = WIDTH * sizeof(float) };

__device__ float result;

__global__ void fetch(cudaTextureObject_t texture) {
    result = tex1Dfetch<float>(texture, 0); // BLAME linear destroyed reset never-made
}

__global__ void sample(cudaTextureObject_t texture) {
    result = tex2D<float>(texture, 0, 0); // BLAME pitched array
}

__global__ void store(cudaSurfaceObject_t surface) {
    surf2Dwrite(1.0f, surface, 0, 0); // BLAME surface-array surface-destroyed
}

static cudaTextureObject_t texture_of(cudaResourceDesc resource) {
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    MUST(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static void scenarios() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc linear = {cudaResourceTypeLinear}, pitched = {cudaResourceTypePitch2D};
    cudaResourceDesc of_array = {cudaResourceTypeArray};
    float *memory;
    cudaArray_t array;
    cudaSurfaceObject_t surface;
    MUST(cudaMalloc(&memory, BYTES));
    MUST(cudaMemset(memory, 0, BYTES));
    MUST(cudaMallocArray(&array, &format, WIDTH, 1, cudaArraySurfaceLoadStore));
    linear.res.linear = {memory, format, BYTES};
    pitched.res.pitch2D = {memory, format, WIDTH, 1, BYTES};
    of_array.res.array.array = array;
    MUST(cudaCreateSurfaceObject(&surface, &of_array));
    cudaTextureObject_t row = texture_of(linear), plane = texture_of(pitched);
    cudaTextureObject_t image = texture_of(of_array);

    SCENARIO("linear") {
        MUST(!fixed && cudaFree(memory));
        fetch<<<1, 1>>>(row);
    }
    SCENARIO("pitched") {
        MUST(!fixed && cudaFree(memory));
        sample<<<1, 1>>>(plane);
    }
    SCENARIO("array") {
        MUST(!fixed && cudaFreeArray(array));
        sample<<<1, 1>>>(image);
    }
    SCENARIO("destroyed") {
        MUST(cudaDestroyTextureObject(fixed ? plane : row));
        fetch<<<1, 1>>>(row);
    }
    SCENARIO("surface-array") {
        MUST(!fixed && cudaFreeArray(array));
        store<<<1, 1>>>(surface);
    }
    SCENARIO("surface-destroyed") {
        MUST(!fixed && cudaDestroySurfaceObject(surface));
        store<<<1, 1>>>(surface);
    }
    SCENARIO("reset") {
        MUST(!fixed && cudaDeviceReset());
        fetch<<<1, 1>>>(row);
    }
    SCENARIO("never-made")
        fetch<<<1, 1>>>(fixed ? row : 999);
    cudaDeviceSynchronize();
}
