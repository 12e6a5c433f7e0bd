/* The lock, turns at running kernels, and starting up. */
#include "vgpu/core/core.h"

#include <pthread.h>
#include <time.h>

struct vgpu vgpu;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool turn_taken;
static _Thread_local unsigned lock_depth, turn_depth;
static _Thread_local VECTOR(void *) spent_cookies;

static void wait_for_turn(void) {
    while (turn_taken && !turn_depth)
        pthread_cond_wait(&changed, &mutex);
}

CUresult vgpu_enter(enum vgpu_need need) {
    if (lock_depth++ == 0)
        pthread_mutex_lock(&mutex);
    if (need == NEEDS_NOTHING)
        return CUDA_SUCCESS;
    REQUIRE_OR(CUDA_ERROR_NOT_INITIALIZED, vgpu.initialized && !vgpu.forked);
    if (need >= NEEDS_TURN)
        wait_for_turn();
    return need == NEEDS_CONTEXT ? vgpu_check_current() : CUDA_SUCCESS;
}

void vgpu_leave(const CUresult *entered) {
    (void)entered;
    if (--lock_depth)
        return;
    pthread_mutex_unlock(&mutex);
    while (spent_cookies.count)
        vgpu.options.hooks.launch_released(spent_cookies.items[--spent_cookies.count]);
    VECTOR_FREE(&spent_cookies);
}

void vgpu_release_cookie(void *cookie) {
    if (vgpu.options.hooks.launch_released)
        VECTOR_PUSH(&spent_cookies, cookie);
}

unsigned vgpu_suspend(void) {
    unsigned depth = lock_depth;
    lock_depth = 0;
    pthread_mutex_unlock(&mutex);
    return depth;
}

void vgpu_resume(unsigned depth) {
    pthread_mutex_lock(&mutex);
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
    if (seconds > 0) {
        struct timespec end;
        clock_gettime(CLOCK_REALTIME, &end);
        long nanoseconds = end.tv_nsec + (long)(seconds * 1e9);
        end.tv_sec += nanoseconds / 1000000000;
        end.tv_nsec = nanoseconds % 1000000000;
        pthread_cond_timedwait(&changed, &mutex, &end);
    } else {
        /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the callers loop. */
        pthread_cond_wait(&changed, &mutex);
    }
    wait_for_turn();
}

void vgpu_notify(void) {
    pthread_cond_broadcast(&changed);
}

CUresult vgpu_lacks(enum vgpu_lack lack, const char *name, const char *detail) {
    if (vgpu.options.hooks.unsupported) {
        vgpu_take_turn();
        unsigned depth = vgpu_suspend();
        vgpu.options.hooks.unsupported(lack, name, detail);
        vgpu_resume(depth);
        vgpu_end_turn();
    }
    return CUDA_ERROR_NOT_SUPPORTED;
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
    pthread_mutex_init(&mutex, NULL);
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
