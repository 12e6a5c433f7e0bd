/* Frees memory twice, unless the second argument is "fixed", in each way that a process may live.
 */
#include <cuda.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int fixed;
static CUcontext context;

static void start(void) {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
}

static inline __attribute__((always_inline)) void release(CUdeviceptr buffer) {
    if (cuMemFree(buffer) != CUDA_SUCCESS) /* BLAME release */
        puts("refused");
}

static __attribute__((noinline)) void *free_twice(void *unused) {
    CUdeviceptr buffer;
    cuCtxSetCurrent(context);
    cuMemAlloc(&buffer, 400);
    cuMemFree(buffer);
    if (!fixed)
        release(buffer);
    return unused;
}

static void free_inside(void) {
    CUdeviceptr buffer;
    cuMemAlloc(&buffer, 400);
    cuMemFree(buffer + 8); /* BLAME inside */
}

static void in_children(void) {
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            start();
            free_twice(NULL);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void *free_stray(void *unused) {
    cuCtxSetCurrent(context);
    for (int i = 0; i < 25; i++)
        free_inside();
    return unused;
}

static void in_threads(void) {
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, free_stray, NULL);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}

static void kill_launcher(void) {
    pid_t launcher = getppid();
    kill(launcher, SIGKILL);
    while (getppid() == launcher)
        usleep(1000);
}

static void use_streams(void) {
    static char host[1 << 20];
    CUdeviceptr buffers[3];
    for (int i = 0; i < 3; i++) {
        CUstream stream;
        cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
        cuMemAlloc(&buffers[i], sizeof host);
        cuMemcpyHtoDAsync(buffers[i], host, sizeof host, stream);
        cuStreamSynchronize(stream);
    }
    for (int i = 0; i < 3; i++)
        cuMemFree(buffers[i]);
}

static void use_up_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
}

static void *free_twice_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    return free_twice(unused);
}

/* What the program does before its first CUDA call. */
static void prepare(const char *way) {
    enum { NOBODY = 65534 };
    if (strcmp(way, "no-descriptors") == 0)
        use_up_descriptors();
    if (strcmp(way, "no-environment") == 0)
        clearenv();
    if (strcmp(way, "other-user") == 0 && setuid(NOBODY) != 0)
        exit(1);
}

int main(int count, char **arguments) {
    const char *way = arguments[1];
    fixed = count > 2 && strcmp(arguments[2], "fixed") == 0;
    puts("before");
    if (strcmp(way, "children") == 0) {
        in_children();
        return 0;
    }
    prepare(way);
    start();
    if (strcmp(way, "late") == 0 || strcmp(way, "lingering") == 0) {
        fflush(stdout);
        usleep(strcmp(way, "late") == 0 ? 300000 : 4000000);
    }
    pthread_t thread;
    if (strcmp(way, "cancelled") == 0 &&
        pthread_create(&thread, NULL, free_twice_while_cancelled, NULL) == 0)
        pthread_join(thread, NULL);
    if (strcmp(way, "closed") == 0)
        for (int descriptor = 3; descriptor < 256; descriptor++)
            close(descriptor);
    if (strcmp(way, "streams") == 0)
        use_streams();
    if (strcmp(way, "threads") == 0)
        in_threads();
    else
        free_twice(NULL);
    if (strcmp(way, "crash") == 0)
        raise(SIGKILL);
    if (strcmp(way, "exec") == 0)
        execl(arguments[0], arguments[0], "once", NULL);
    if (strcmp(way, "all-killed") == 0)
        kill(0, SIGKILL);
    if (strcmp(way, "orphan") == 0 || strcmp(way, "quiet-orphan") == 0)
        kill_launcher();
    if (strcmp(way, "orphan") == 0 || strcmp(way, "two") == 0)
        free_inside();
    puts("after");
    return 0;
}
