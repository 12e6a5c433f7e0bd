// Uses variables and launches nothing, so it needs no PTX.
#include "scenario.h"

__managed__ int table[4] = {1, 2, 3, 4};
__device__ int zeros[100];
__device__ int *inside = &zeros[3];
__constant__ float weights[2] = {0.5f, 2};
__device__ const char *greeting = "hello";

__global__ void use() {
    table[0] = *inside + weights[1] + *greeting;
}

static void scenarios() {
    SCENARIO("values") {
        int *start, *pointer, last = -1;
        float weight;
        char *text, copy[6];
        MUST(table[2]++ != 3 || table[2] != 4);
        MUST(cudaMemcpyFromSymbol(&last, zeros, sizeof last, 99 * sizeof last) || last);
        MUST(cudaMemcpyFromSymbol(&weight, weights, sizeof weight) || weight != 0.5f);
        MUST(cudaGetSymbolAddress((void **)&start, zeros));
        MUST(cudaMemcpyFromSymbol(&pointer, inside, sizeof pointer) || pointer != start + 3);
        MUST(cudaMemcpyFromSymbol(&text, greeting, sizeof text));
        MUST(cudaMemcpy(copy, text, sizeof copy, cudaMemcpyDefault) || strcmp(copy, "hello"));
    }
    SCENARIO("launch") {
        table[0] = 5;
        use<<<1, 1>>>();
        MUST(cudaGetLastError());
    }
}
