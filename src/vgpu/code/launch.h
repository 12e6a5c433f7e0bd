/* A launch that has passed the card's checks, and may run any number of times. */
#pragma once

#include "vgpu/code/code.h"

struct vgpu_launch {
    unsigned references;
    const struct ptx_function *kernel;
    uint32_t grid[3], block[3], cluster[3];
    uint32_t dynamic_shared_size;
    CUfunction function; /* Never a CUkernel. */
    struct vgpu_program *program;
    bool cooperative;
    uint64_t resident_blocks;
    _Alignas(16) uint8_t arguments[];
};

struct vgpu_launch_request {
    CUfunction function;
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    void **parameters, **extra;
    bool cooperative;
    uint32_t cluster[3];
};

/* `asked` is all zeros to take the function's own size. */
CUresult vgpu_launch_set_cluster(struct vgpu_launch *launch, const struct function *function,
                                 const uint32_t asked[3]);
/* Whether the size must be set, or one of the required sizes. */
int vgpu_cluster_attribute(const struct function *function, CUfunction_attribute attribute);
CUresult vgpu_launch_create(const struct vgpu_launch_request *request, struct vgpu_context *context,
                            struct vgpu_launch **launch);
void vgpu_launch_retain(struct vgpu_launch *launch);
void vgpu_launch_release(struct vgpu_launch *launch);

/* One run of a launch. */
struct vgpu_run;

/* `job` may be null. */
struct vgpu_run *vgpu_run_create(struct vgpu_launch *launch, struct vgpu_context *context,
                                 struct vgpu_job *job);
/* As exec_step(). It has also ended if its context has failed. Lets go. */
enum exec_state vgpu_run_step(struct vgpu_run *run, double patience);
uint64_t vgpu_run_polled_address(const struct vgpu_run *run, bool *host_reaches);
/* Completes its job, and returns the error that a card would report later. `standstill` is for one
 * that has not ended, and else null. `has_caller` says that some thread goes on to take the
 * completion. Lets go. */
CUresult vgpu_run_end(struct vgpu_run *run, const struct fault_standstill *standstill,
                      bool has_caller);
/* Completes a job whose kernel does not run. Takes a null job. */
void vgpu_launch_skip(struct vgpu_launch *launch, struct vgpu_job *job);
