// Races at indices that come from the data. Edge i leads from vertex i to target(in, i).
#include "pairs.cuh"

#include <cooperative_groups.h>

constexpr int VERTICES = 100;

__device__ int target(const int *in, int edge) {
    return in[edge] % VERTICES;
}

PAIR(in_degree, 4, 64) {
    if (Fixed)
        atomicAdd(&a[target(in, i)], 1);
    else
        a[target(in, i)] += 1; // EXPECT atomic
}

PAIR(push_rank, 4, 64) {
    float *rank = reinterpret_cast<float *>(a);
    for (int edge = 4 * i; edge < 4 * i + 4; edge++)
        if (Fixed)
            atomicAdd(&rank[target(in, edge)], 0.25f * i);
        else
            rank[target(in, edge)] += 0.25f * i; // EXPECT atomicAdd
}

PAIR(pull_rank_in_place, 4, 64) {
    (Fixed ? b : a)[i] = a[target(in, i)] + in[i]; // EXPECT reads element \d+ of argument 1
}

PAIR(search_parent, 4, 64) {
    if (Fixed)
        atomicCAS(&a[target(in, i)], 0, i + 1);
    else
        a[target(in, i)] = i + 1; // EXPECT own element
}

PAIR(search_visited, 4, 64) {
    int *visited = &a[target(in, i)];
    if (Fixed) {
        b[i] = !atomicExch(visited, 1);
    } else if (!*visited) { // EXPECT atomic
        *visited = 1;
        b[i] = 1;
    }
}

PAIR(search_frontier, 4, 64) {
    if (in[i] % 3)
        return;
    int slot = Fixed ? atomicAdd(a, 1) : a[0]++; // EXPECT atomic
    b[i] = slot;
}

PAIR(search_changed_flag, 4, 64) {
    if (in[i] % 5 == 0)
        a[0] = 1;
    if (!Fixed)
        b[i] = a[0]; // EXPECT reads element 0 of argument 1
}

PAIR(relax_edges, 4, 64) {
    int *distance = &a[target(in, i)], through = -in[i + 256];
    if (Fixed)
        atomicMin(distance, through);
    else if (through < *distance) // EXPECT atomicMin
        *distance = through;
}

PAIR(spread_labels, 1, 128) {
    a[t] = t + 1;
    __syncthreads();
    for (int round = 0; round < 3; round++) {
        int label = min(a[t], a[target(in, t)]); // EXPECT __syncthreads
        IF_FIXED(__syncthreads());
        a[t] = label;
        __syncthreads();
    }
}

PAIR(jump_pointers, 2, 64) {
    auto grid = cooperative_groups::this_grid();
    a[i] = target(in, i);
    grid.sync();
    int grandparent = a[a[i]]; // EXPECT reads element \d+ of argument 1
    IF_FIXED(grid.sync());
    a[i] = grandparent;
}

// A block that is slow to leave one barrier sees the others arrive at the next.
PAIR(rotate_in_passes, 3, 32) {
    auto grid = cooperative_groups::this_grid();
#pragma unroll 1
    for (int pass = 0; pass < 4; pass++) {
        int next = a[(i + 33) % 96];
        if (Fixed || pass != 2)
            grid.sync();
        a[i] = next + i + 1; // EXPECT another block
        grid.sync();
    }
}

PAIR(scatter, 4, 64) {
    a[Fixed ? in[i] : target(in, i)] = i + 1; // EXPECT own element
}

PAIR(heaviest_edge, 4, 64) {
    float *heaviest = reinterpret_cast<float *>(a), weight = 0.5f * in[i];
    if (Fixed) {
        for (int old = 0, found; __int_as_float(old) < weight; old = found)
            if ((found = atomicCAS(a, old, __float_as_int(weight))) == old)
                break;
    } else if (weight > *heaviest) { // EXPECT atomicMax takes no floats, so use atomicCAS
        *heaviest = weight;
    }
}

PAIR(insert_keys, 2, 64) {
    int slot = target(in, i);
    if (Fixed) {
        while (atomicCAS(&a[slot], 0, i + 1))
            slot++;
    } else if (!a[slot]) { // EXPECT atomicCAS
        a[slot] = i + 1;
    }
}

PAIR(one_collision, 8, 128) {
    a[!Fixed && i == 1000 ? in[3] : in[i]] = i + 1; // EXPECT writes element 122 of
}
