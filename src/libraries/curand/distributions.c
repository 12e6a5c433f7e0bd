/* cuRAND's calls that need no generator: tables for its device API, and its version. */
#include "libraries/curand/generator.h"
#include "libraries/curand/poisson.h"
#include "libraries/entry.h"
#include "libraries/versions.h"

#include <math.h>

SIGNATURE(create, REAL lambda; POINTER discrete_distribution);
SIGNATURE(destroy, POINTER discrete_distribution);
SIGNATURE(vectors, POINTER vectors; OPTION set);
SIGNATURE(constants, POINTER constants);

static const struct library_kind distribution_kind = {.name = "cuRAND distribution",
                                                      .maker = "curandCreatePoissonDistribution",
                                                      .status = CURAND_NOT_INITIALIZED};

/* What curand_discrete() reads in the program's kernels: three structures, of which each leads to
 * the next. The table's thresholds and aliases follow them. */
struct device_distribution {
    uint64_t unused_0, to_shifted, unused_1;
    double deviation, mean;
    uint32_t method, unused_2;
    struct {
        uint64_t to_table, unused_0;
        uint32_t least, length, unused_1;
    } shifted;
    struct {
        uint64_t to_thresholds, unused_0, to_aliases, unused_1, unused_2;
    } table;
};

enum { METHOD_TABLE = 5, METHOD_NORMAL = 7 };

static void describe_create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    curand_require_lambda(call, given->lambda);
    library_require_host(call, &given->discrete_distribution, sizeof(POINTER));
}

static CUresult upload(double lambda, const struct poisson_table *table, CUdeviceptr *address) {
    struct device_distribution head = {.deviation = sqrt(lambda), .mean = lambda};
    size_t threshold_bytes = table->length * sizeof *table->thresholds;
    size_t alias_bytes = table->length * sizeof *table->aliases;
    CUresult error = library_bind_context();
    if (error || (error = cuMemAlloc_v2(address, sizeof head + threshold_bytes + alias_bytes)))
        return error;
    head.method = table->length ? METHOD_TABLE : METHOD_NORMAL;
    head.to_shifted = *address + offsetof(struct device_distribution, shifted);
    head.shifted.to_table = *address + offsetof(struct device_distribution, table);
    head.shifted.least = table->least;
    head.shifted.length = table->length;
    head.table.to_thresholds = *address + sizeof head;
    head.table.to_aliases = head.table.to_thresholds + threshold_bytes;
    if ((error = cuMemcpyHtoD_v2(*address, &head, sizeof head)) ||
        (error = cuMemcpyHtoD_v2(head.table.to_thresholds, table->thresholds, threshold_bytes)) ||
        (error = cuMemcpyHtoD_v2(head.table.to_aliases, table->aliases, alias_bytes)))
        return error;
    return cuStreamSynchronize(CU_STREAM_LEGACY);
}

static void apply_create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    struct poisson_table table = {0};
    CUdeviceptr address;
    if (given->lambda < POISSON_TABLE_LIMIT)
        table = poisson_make_table(&call->arena, given->lambda);
    if (upload(given->lambda, &table, &address) != CUDA_SUCCESS) {
        call->result = CURAND_ALLOCATION_FAILED;
        return;
    }
    library_adopt(call, address, &distribution_kind);
    library_answer(call, &given->discrete_distribution, &address, sizeof address);
}

static void apply_destroy(struct library_call *call) {
    cuMemFree_v2(call->words[0]);
    library_apply_destroy(call);
}

static void describe_borrowed(struct library_call *call) {
    if (!generator_borrow(call, call->work.name))
        library_unsupported(call, "%s unless NVIDIA's cuRAND is installed", call->work.name);
    library_require_host(call, &call->words[0], sizeof(POINTER));
}

static void apply_borrowed(struct library_call *call) {
    call->result = library_forward_to(call, generator_borrow(call, call->work.name), call->words);
}

const struct library_row curand_distribution_rows[] = {
    {"curandCreatePoissonDistribution", NULL, create_signature, .describe = describe_create,
     .apply = apply_create, .flags = LIBRARY_VIRTUAL_ONLY},
    {"curandDestroyDistribution", NULL, destroy_signature, &distribution_kind,
     .apply = apply_destroy, .flags = LIBRARY_VIRTUAL_ONLY},
    {"curandGetDirectionVectors{32,64}", NULL, vectors_signature, .describe = describe_borrowed,
     .apply = apply_borrowed, .flags = LIBRARY_VIRTUAL_ONLY},
    {"curandGetScrambleConstants{32,64}", NULL, constants_signature, .describe = describe_borrowed,
     .apply = apply_borrowed, .flags = LIBRARY_VIRTUAL_ONLY},
    VERSION_ROWS("curand"),
    {0},
};
