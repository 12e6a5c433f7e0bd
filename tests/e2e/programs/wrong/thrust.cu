// Thrust is given raw device pointers, with a policy only if there is an argument.
#include <cstdio>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>

int main(int count, char **) {
    int *keys;
    cudaMalloc(&keys, 400);
    if (count > 1)
        thrust::fill(thrust::device, keys, keys + 100, 7);
    else
        thrust::fill(keys, keys + 100, 7); // BLAME
    puts("ok");
}
