/* A race in a block, a race between streams, and a full card. With an argument, none of them. */
__global__ void rotate(int *out, bool waits) {
    __shared__ int tile[64];
    for (int turn = 0; turn < 2; turn++) {
        if (turn == 0)
            tile[threadIdx.x] = threadIdx.x;
        out[threadIdx.x] = turn ? tile[(threadIdx.x + 32) % 64] : 0;
        if (waits)
            __syncthreads();
    }
}

__global__ void clear(int *out, int value) {
    out[threadIdx.x] = value;
}

int main(int count, char **) {
    bool fixed = count > 1;
    int *out, *first, *second;
    cudaMalloc(&out, 64 * sizeof *out);
    rotate<<<1, 64>>>(out, fixed);
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreate(&stream);
    clear<<<1, 64, 0, streams[0]>>>(out, 1);
    clear<<<1, 64, 0, streams[!fixed]>>>(out, 2);
    cudaMalloc(&first, 8ull << 30);
    if (fixed)
        cudaFree(first);
    return cudaMalloc(&second, 9ull << 30) || cudaDeviceSynchronize();
}
