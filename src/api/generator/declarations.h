/* Reads the driver API out of its preprocessed headers. Three kinds of declaration matter:
 *
 *     CUresult cuMemFree_v2(CUdeviceptr dptr);
 *     typedef CUresult (*PFN_cuMemFree_v3020)(CUdeviceptr_v2 dptr);
 *     typedef enum CUlimit_enum { CU_LIMIT_STACK_SIZE = 0x00, ... } CUlimit;
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <stdbool.h>

struct declared_parameter {
    const char *declaration, *type, *name;
};

struct declared_function {
    const char *symbol;  /* "cuMemcpyHtoD_v2_ptds" */
    const char *handled; /* "cuMemcpyHtoD_v2" */
    const char *name;    /* "cuMemcpyHtoD" */
    int revision;        /* 2 */
    bool per_thread;
    VECTOR(struct declared_parameter) parameters;
};

struct declared_constant {
    const char *type, *name;
};

struct declarations {
    struct arena arena;
    VECTOR(struct declared_function) functions;
    VECTOR(struct declared_function) typedefs; /* The revision of these is a CUDA version. */
    VECTOR(struct declared_constant) constants;
};

void declarations_read(struct declarations *declarations, const char *source);
/* The CUDA version that brought the function, or 0 if no typedef says. */
int declarations_version(const struct declarations *declarations,
                         const struct declared_function *function);
void declarations_free(struct declarations *declarations);
