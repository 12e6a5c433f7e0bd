// A program to ask about. It leaves the image's border unwritten.
#include <cstdio>

__global__ void blur(const float *image, float *out, int width) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = threadIdx.y;
    if (x < 1 || x >= width - 1)
        return;
    float sum = image[y * width + x - 1] + image[y * width + x + 1];
    out[y * width + x] = sum * 0.5f; // BLUR
}

__global__ void brighten(float *pixels, float gain) {
    pixels[threadIdx.x] *= gain; // BRIGHTEN
}

int main() {
    float host[32], *image, *out;
    for (int i = 0; i < 32; i++)
        host[i] = i;
    cudaMalloc(&image, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(image, host, sizeof host, cudaMemcpyHostToDevice); // UPLOAD
    blur<<<2, dim3(4, 4)>>>(image, out, 8);
    for (int turn = 0; turn < 5; turn++)
        brighten<<<1, 2>>>(out + 1, 2);
    cudaMemset(out + 30, 0, sizeof(float)); // CLEAR
    puts(cudaDeviceSynchronize() ? "failed" : "ok");
}
