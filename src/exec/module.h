/* The inside of an exec_module. */
#pragma once

#include "exec/exec.h"
#include "exec/program.h"
#include "host/assembler.h"
#include "ptx/analysis/dependence.h"
#include "ptx/uses.h"

#include <pthread.h>

struct exec_module {
    const struct ptx_module *ptx;
    uint64_t *addresses; /* By variable id. */
    uint64_t function_base;
    pthread_mutex_t lock;
    struct arena arena;
    struct map explained; /* How often each instruction has been. Under the lock. */
    VECTOR(struct machine_code) compiled_loops; /* Likewise. */
    const struct exec_program *_Atomic
        *programs[2]; /* By `is_watched` and function id, as needed. */
    const struct exec_kernel *_Atomic *kernels;
};

struct exec_kernel {
    const struct ptx_variable **shared; /* Its static shared variables, as they are declared. */
    uint32_t shared_count, dynamic_alignment;
    /* Null unless it names several arrays of dynamic shared memory. */
    const struct ptx_dependences *dynamic_names;
    bool callees_store;
    bool has_mbarriers, has_products;
    bool has_async_proxy; /* It has a bulk copy or a product. */
    bool maps_ranks;      /* It can reach another block's shared memory. */
    bool signals_next_launch, waits_in_cluster;
    bool may_wait; /* It has an access by which one block could wait for another. */
};

const struct exec_program *exec_module_program(struct exec_module *module,
                                               const struct ptx_function *function,
                                               bool is_watched);
const struct exec_kernel *exec_module_kernel(struct exec_module *module,
                                             const struct ptx_function *kernel);
uint64_t exec_function_address(const struct exec_module *module,
                               const struct ptx_function *function);
/* Null unless the address is that of one of the module's functions. */
const struct ptx_function *exec_function_at(const struct exec_module *module, uint64_t address);
