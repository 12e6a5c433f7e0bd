/* Host code that touches managed memory before it waits for a fill, with signals blocked or through
 * the C library's I/O:  PROGRAM NAME [fixed].  Each scenario must see the filled bytes. */
#define _GNU_SOURCE
#include "scenario.h"

#include <aio.h>
#include <cuda.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, SIZE = 4 * PAGE };

static char *managed, plain[SIZE];
static sigset_t all, only_segfault;
static sem_t done;
static sigjmp_buf escape;

static void fill_from(size_t offset) {
    MUST(cuMemsetD8Async((CUdeviceptr)managed + offset, 'x', SIZE - offset, NULL));
    MUST(fixed && cuCtxSynchronize());
}

static void fill(void) {
    fill_from(0);
}

static bool is_blocked(int number) {
    sigset_t mask;
    MUST(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, number);
}

static void require_mask(const sigset_t *expected) {
    for (int number = 1; number <= SIGRTMAX; number++)
        MUST(number != SIGKILL && number != SIGSTOP &&
             is_blocked(number) != sigismember(expected, number));
}

/* ---- Masks ---- */

static void touch(void) {
    MUST(!is_blocked(SIGSEGV));
    MUST(*(volatile char *)&managed[PAGE] != 'x'); /* BLAME touch */
    sem_post(&done);
}

static void touch_in_handler(int number) {
    touch();
}

static void *touch_in_thread(void *expected) {
    require_mask(expected);
    touch();
    return NULL;
}

static void touch_in_timer(union sigval value) {
    MUST(value.sival_int != 7);
    touch();
}

static void touch_and_escape(int number) {
    touch();
    siglongjmp(escape, 1);
}

static void handle(int number, void (*handler)(int), const sigset_t *mask, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, seen;
    if (mask)
        action.sa_mask = *mask;
    MUST(sigaction(number, &action, NULL) || sigaction(number, NULL, &seen));
    MUST(sigismember(&seen.sa_mask, SIGSEGV) != (mask != NULL));
}

static void leave_a_signal_pending(void) {
    handle(SIGUSR1, touch_in_handler, NULL, 0);
    MUST(sighold(SIGUSR1) || raise(SIGUSR1));
}

static void masks(void) {
    pthread_t thread;
    SCENARIO("all-blocked") {
        MUST(sigprocmask(SIG_SETMASK, &all, NULL));
        fill();
        touch_in_thread(&all);
        MUST(pthread_sigmask(SIG_UNBLOCK, &only_segfault, NULL) || sigdelset(&all, SIGSEGV));
        require_mask(&all);
    }
    SCENARIO("old-calls") {
        sigblock(1 << (SIGSEGV - 1));
        fill();
        touch_in_thread(&only_segfault);
        MUST(sigrelse(SIGSEGV) || sigblock(0));
    }
    SCENARIO("inherited") {
        MUST(pthread_sigmask(SIG_BLOCK, &only_segfault, NULL));
        fill();
        MUST(pthread_create(&thread, NULL, touch_in_thread, &only_segfault));
        pthread_join(thread, NULL);
    }
    SCENARIO("attributes") {
        pthread_attr_t attributes;
        MUST(pthread_attr_init(&attributes) || pthread_attr_setsigmask_np(&attributes, &all));
        fill();
        MUST(pthread_create(&thread, &attributes, touch_in_thread, &all));
        pthread_join(thread, NULL);
    }
    SCENARIO("exec") {
        if (!is_blocked(SIGSEGV)) {
            MUST(sigprocmask(SIG_SETMASK, &only_segfault, NULL));
            MUST(execl("/proc/self/exe", "again", "exec", fixed ? "fixed" : NULL, NULL));
        }
        fill();
        touch_in_thread(&only_segfault);
    }
    SCENARIO("handler") {
        handle(SIGUSR1, touch_in_handler, &all, 0);
        fill();
        MUST(raise(SIGUSR1) || is_blocked(SIGSEGV));
    }
    SCENARIO("small-signal-stack") {
        size_t size = 2 * sysconf(_SC_MINSIGSTKSZ) + PAGE;
        char *pages = mmap(NULL, size + PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MUST(mprotect(pages, PAGE, PROT_NONE));
        MUST(sigaltstack(&(stack_t){.ss_sp = pages + PAGE, .ss_size = size}, NULL));
        handle(SIGUSR1, touch_in_handler, &all, SA_ONSTACK);
        fill();
        MUST(raise(SIGUSR1));
    }
    SCENARIO("own-fault-handler") {
        handle(SIGSEGV, touch_and_escape, NULL, 0);
        fill();
        if (!sigsetjmp(escape, 1))
            *(volatile int *)8 = 0;
        MUST(is_blocked(SIGSEGV));
    }
    SCENARIO("suspended") {
        leave_a_signal_pending();
        fill();
        MUST(sigdelset(&all, SIGUSR1) || sigsuspend(&all) != -1);
    }
    SCENARIO("polling") {
        leave_a_signal_pending();
        fill();
        MUST(sigdelset(&all, SIGUSR1) || ppoll(NULL, 0, NULL, &all) != -1);
    }
    SCENARIO("context") {
        static char stack[1 << 18];
        ucontext_t here, there;
        MUST(getcontext(&there));
        there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        there.uc_link = &here;
        there.uc_sigmask = all;
        makecontext(&there, touch, 0);
        fill();
        MUST(swapcontext(&here, &there) || is_blocked(SIGSEGV));
    }
    SCENARIO("timer") {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = 7};
        event.sigev_notify_function = touch_in_timer;
        timer_t timer;
        MUST(timer_create(CLOCK_MONOTONIC, &event, &timer));
        fill();
        MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
        MUST(sem_wait(&done));
    }
}

/* ---- I/O ---- */

static int file, ends[2];
static FILE *stream;

static void require_filled(const char *bytes, char value) {
    for (size_t i = 0; i < SIZE; i++)
        MUST(bytes[i] != value);
}

static ssize_t finish(struct aiocb *request) {
    MUST(aio_suspend((const struct aiocb *const[]){request}, 1, NULL));
    return aio_return(request);
}

#define OUTPUT(name, call, check)               \
    SCENARIO(name) {                            \
        fill();                                 \
        MUST((call) != SIZE || fflush(stream)); \
        MUST((check) != SIZE);                  \
        require_filled(plain, 'x');             \
    }
#define TO_FILE(name, call) OUTPUT(name, call, pread(file, plain, SIZE, 0))
#define TO_SOCKET(name, call) OUTPUT(name, call, read(ends[1], plain, SIZE))

#define INPUT(name, call)                                                                  \
    SCENARIO(name) {                                                                       \
        memset(plain, 'y', SIZE);                                                          \
        MUST(pwrite(file, plain, SIZE, 0) != SIZE || write(ends[1], plain, SIZE) != SIZE); \
        fill();                                                                            \
        MUST((call) != SIZE);                                                              \
        require_filled(managed, 'y');                                                      \
    }

/* A fortified build calls the checking forms only for such a buffer. */
__attribute__((alloc_size(1), noinline)) static char *of_known_size(size_t size) {
    return managed;
}

static void input_and_output(void) {
    char *buffer = of_known_size(SIZE + 1);
    volatile size_t size = SIZE;
    struct iovec halves[] = {{buffer, SIZE / 2}, {buffer + SIZE / 2, SIZE / 2}};
    struct mmsghdr many = {{.msg_iov = halves, .msg_iovlen = 2}};
    struct aiocb request = {.aio_fildes = file, .aio_buf = buffer, .aio_nbytes = SIZE};
    TO_FILE("write", write(file, buffer, size))
    TO_FILE("pwrite", pwrite(file, buffer, size, 0))
    TO_FILE("writev", writev(file, halves, 2))
    TO_FILE("pwritev", pwritev(file, halves, 2, 0))
    TO_FILE("pwritev2", pwritev2(file, halves, 2, 0, 0))
    TO_FILE("fwrite", fwrite(buffer, 1, size, stream))
    TO_FILE("fwrite_unlocked", 4 * fwrite_unlocked(buffer, 4, size / 4, stream))
    TO_FILE("fputs", fputs(buffer, stream) < 0 ? 0 : SIZE)
    TO_FILE("aio_write", aio_write(&request) ? 0 : finish(&request))
    TO_SOCKET("send", send(ends[0], buffer, size, 0))
    TO_SOCKET("sendto", sendto(ends[0], buffer, size, 0, NULL, 0))
    TO_SOCKET("sendmsg", sendmsg(ends[0], &many.msg_hdr, 0))
    TO_SOCKET("sendmmsg", sendmmsg(ends[0], &many, 1, 0) * many.msg_len)
    INPUT("read", read(file, buffer, size))
    INPUT("pread", pread(file, buffer, size, 0))
    INPUT("readv", readv(file, halves, 2))
    INPUT("preadv", preadv(file, halves, 2, 0))
    INPUT("preadv2", preadv2(file, halves, 2, 0, 0))
    INPUT("fread", fread(buffer, 1, size, stream))
    INPUT("fread_unlocked", fread_unlocked(buffer, 1, size, stream))
    INPUT("aio_read", aio_read(&request) ? 0 : finish(&request))
    INPUT("recv", recv(ends[0], buffer, size, 0))
    INPUT("recvfrom", recvfrom(ends[0], buffer, size, 0, NULL, NULL))
    INPUT("recvmsg", recvmsg(ends[0], &many.msg_hdr, 0))
    INPUT("recvmmsg", recvmmsg(ends[0], &many, 1, 0, NULL) == 1 ? many.msg_len : 0)
}

/* ---- What must stay as it is without cuwhy ---- */

static void *receive(void *unused) {
    sem_post(&done);
    MUST(read(ends[0], managed, SIZE) != SIZE);
    return unused;
}

static void complain(int number) {
    puts("the handler ran");
    _exit(3);
}

static void unchanged(void) {
    pthread_t thread;
    SCENARIO("short-read") {
        MUST(write(ends[1], plain, PAGE) != PAGE);
        fill_from(PAGE);
        MUST(read(ends[0], managed, SIZE) != PAGE);
    }
    SCENARIO("read-outlasts-the-work") {
        fill();
        MUST(pthread_create(&thread, NULL, receive, NULL) || sem_wait(&done) || usleep(50000));
        MUST(cuCtxSynchronize() || write(ends[1], plain, SIZE) != SIZE);
        pthread_join(thread, NULL);
    }
    SCENARIO("work-begins-during-read") {
        MUST(pthread_create(&thread, NULL, receive, NULL) || sem_wait(&done) || usleep(200000));
        fill();
        MUST(write(ends[1], plain, SIZE) != SIZE);
        pthread_join(thread, NULL);
    }
    SCENARIO("wild-lists") {
        fill();
        MUST(writev(file, (void *)8, 1) != -1 || errno != EFAULT);
        MUST(sendmsg(ends[0], (void *)8, 0) != -1 || errno != EFAULT);
    }
    SCENARIO("sent-while-blocked") {
        int number;
        signal(SIGSEGV, complain);
        MUST(sighold(SIGSEGV) || raise(SIGSEGV) || sigwait(&only_segfault, &number));
        MUST(raise(SIGSEGV) || puts("pending") < 0 || sigrelse(SIGSEGV));
    }
    SCENARIO("fault-while-blocked") {
        signal(SIGSEGV, complain);
        MUST(sighold(SIGSEGV));
        *(volatile int *)8 = 0;
    }
}

static void scenarios(void) {
    CUcontext context;
    MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    MUST(cuMemAllocManaged((CUdeviceptr *)&managed, SIZE + 1, CU_MEM_ATTACH_GLOBAL));
    MUST(sigfillset(&all) || sigaddset(&only_segfault, SIGSEGV) || sem_init(&done, 0, 0));
    MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    stream = tmpfile();
    file = fileno(stream);
    masks();
    input_and_output();
    unchanged();
}
