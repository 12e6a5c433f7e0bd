// A scan and a sort by CUB, and a filter through a texture. All arrays are the device's.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

// Each of these returns a cudaError_t.

extern "C" int scan(unsigned *out, const unsigned *in, int count, void *scratch, size_t size) {
    return cub::DeviceScan::InclusiveSum(scratch, size, in, out, count);
}

extern "C" int sort(unsigned *out, const unsigned *in, int count, void *scratch, size_t size) {
    return cub::DeviceRadixSort::SortKeys(scratch, size, in, out, count);
}

// Turns the image about its centre.
__global__ void turn(float *out, cudaTextureObject_t image, int size, float cosine, float sine) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float centre = size / 2.0f, u = x + 0.5f - centre, v = y + 0.5f - centre;
    out[y * size + x] =
        tex2D<float>(image, u * cosine - v * sine + centre, u * sine + v * cosine + centre);
}

extern "C" int filter(float *out, float *in, int size, float cosine, float sine) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {in, cudaCreateChannelDesc<float>(), (size_t)size, (size_t)size,
                            size * sizeof *in};
    cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
    cudaTextureObject_t image;
    if (cudaError_t error = cudaCreateTextureObject(&image, &resource, &sampling, nullptr))
        return error;
    turn<<<dim3(size / 16, size / 16), dim3(16, 16)>>>(out, image, size, cosine, sine);
    cudaError_t error = cudaDeviceSynchronize();
    cudaDestroyTextureObject(image);
    return error;
}
