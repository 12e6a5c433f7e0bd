/* The lock, turns at running kernels, and starting up. */
#include "host/lock.h"
#include "vgpu/core/core.h"

#include <pthread.h>
#include <time.h>

struct vgpu vgpu;

static bool turn_taken;
static _Thread_local unsigned lock_depth, turn_depth;

static void wait_for_turn(void) {
    while (turn_taken && !turn_depth)
        lock_wait(LOCK_VIRTUAL_GPU, 0);
}

CUresult vgpu_enter(enum vgpu_need need) {
    if (lock_depth++ == 0)
        lock_take(LOCK_VIRTUAL_GPU);
    if (need == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    REQUIRE_OR(CUDA_ERROR_NOT_INITIALIZED, vgpu.initialized && !vgpu.forked);
    if (need >= NEEDS_TURN)
        wait_for_turn();
    return need == NEEDS_CONTEXT ? vgpu_check_current() : CUDA_SUCCESS;
}

void vgpu_leave(const CUresult *entered) {
    (void)entered;
    if (!--lock_depth)
        lock_release(LOCK_VIRTUAL_GPU);
}

unsigned vgpu_suspend(void) {
    unsigned depth = lock_depth;
    lock_depth = 0;
    lock_release(LOCK_VIRTUAL_GPU);
    return depth;
}

void vgpu_resume(unsigned depth) {
    lock_take(LOCK_VIRTUAL_GPU);
    lock_depth = depth;
    wait_for_turn();
}

void vgpu_take_turn(void) {
    wait_for_turn();
    turn_taken = true;
    turn_depth++;
}

void vgpu_end_turn(void) {
    if (--turn_depth == 0) {
        turn_taken = false;
        vgpu_notify();
    }
}

bool vgpu_has_turn(void) {
    return turn_depth > 0;
}

double vgpu_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void vgpu_wait(double seconds) {
    lock_wait(LOCK_VIRTUAL_GPU, seconds);
    wait_for_turn();
}

void vgpu_notify(void) {
    lock_notify(LOCK_VIRTUAL_GPU);
}

CUresult vgpu_lacks(enum vgpu_lack lack, const char *name, const char *detail) {
    struct vgpu_refusal *refusal = &vgpu_thread()->refusal;
    free(refusal->name);
    free(refusal->detail);
    *refusal = (struct vgpu_refusal){lack, heap_string(name), heap_string(detail)};
    return CUDA_ERROR_NOT_SUPPORTED;
}

bool vgpu_take_refusal(struct vgpu_refusal *refusal) {
    *refusal = vgpu_thread()->refusal;
    vgpu_thread()->refusal = (struct vgpu_refusal){0};
    return refusal->name != NULL;
}

CUresult vgpu_unsupported(const char *feature) {
    return vgpu_lacks(VGPU_LACKS_FEATURE, feature, NULL);
}

void vgpu_configure(const struct vgpu_options *options) {
    vgpu.options = *options;
}

/* As with a card, a child of a process that has initialised CUDA cannot use it. */
static void disable_after_fork(void) {
    vgpu.forked = true;
}

CUresult vgpu_cuInit(unsigned flags) {
    ENTER(NEEDS_NOTHING);
    REQUIRE(flags == 0);
    REQUIRE_OR(CUDA_ERROR_NOT_INITIALIZED, !vgpu.forked);
    if (vgpu.initialized)
        return CUDA_SUCCESS;
    vgpu.profile = vgpu.options.profile ? vgpu.options.profile : profile_at(0);
    TRY(vgpu_find_devices());
    vgpu.memory = exec_memory_create();
    pthread_atfork(NULL, NULL, disable_after_fork);
    vgpu.initialized = true;
    return CUDA_SUCCESS;
}
