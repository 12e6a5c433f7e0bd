#include "host/peek.h"

#include "base/numbers.h"
#include "base/text.h"
#include "host/lock.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE = 4096 };

struct own_stack {
    void *bottom;
    size_t size;
    bool is_asked;
};

__attribute__((noinline)) static void ask_for_stack(struct own_stack *stack) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack->bottom, &stack->size);
        pthread_attr_destroy(&attributes);
    }
    stack->is_asked = true;
}

uintptr_t peek_stack_top(void) {
    static _Thread_local struct own_stack stack;
    if (!stack.is_asked)
        ask_for_stack(&stack);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), bottom = (uintptr_t)stack.bottom;
    return here - bottom < stack.size ? bottom + stack.size : 0;
}

static bool is_on_stack(const void *from, size_t size) {
    uintptr_t address = (uintptr_t)from, top = peek_stack_top();
    return address >= (uintptr_t)__builtin_frame_address(0) && address < top &&
           size <= top - address;
}

static size_t to_page_end(const void *from, size_t most) {
    return min_u64(most, PAGE - (uintptr_t)from % PAGE);
}

/* For containers that forbid process_vm_readv. The kernel checks what is written to a pipe. */
static size_t read_through_pipe(char *to, const char *from, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return 0;
    size_t done = 0;
    while (done < size) {
        ssize_t part = (ssize_t)to_page_end(from + done, size - done);
        if (write(ends[1], from + done, part) != part || read(ends[0], to + done, part) != part)
            break;
        done += part;
    }
    close(ends[0]);
    close(ends[1]);
    return done;
}

static size_t read_through_kernel(char *to, const char *from, size_t size) {
    size_t done = 0;
    /* Some kernels give all or nothing, so after a failure go on a page at a time. */
    for (bool by_page = false; done < size;) {
        size_t part = by_page ? to_page_end(from + done, size - done) : size - done;
        struct iovec local = {to + done, part}, remote = {(char *)from + done, part};
        ssize_t got = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
        if (got > 0)
            done += got;
        else if (errno == EPERM || errno == ENOSYS)
            return read_through_pipe(to, from, size);
        else if (part == to_page_end(from + done, part))
            break;
        else
            by_page = true;
    }
    return done;
}

/* Copies as many leading bytes as can be read, and returns that number. */
static size_t peek_some(void *to, const void *from, size_t size) {
    if (is_on_stack(from, size)) {
        memcpy(to, from, size);
        return size;
    }
    int saved = errno;
    size_t done = from ? read_through_kernel(to, from, size) : 0;
    errno = saved;
    return done;
}

bool peek(void *to, const void *from, size_t size) {
    return peek_some(to, from, size) == size;
}

size_t peek_readable(const void *from, size_t size) {
    size_t done = 0;
    for (char byte; done < size && peek(&byte, (const char *)from + done, 1);)
        done += to_page_end((const char *)from + done, size - done);
    return done;
}

char *peek_string(struct arena *arena, const char *from, size_t limit) {
    struct text text = {0};
    char *string = NULL, part[256];
    for (size_t got; !string && text.length <= limit &&
                     (got = peek_some(part, from + text.length, sizeof part));) {
        size_t length = strnlen(part, got);
        text_add_bytes(&text, part, length);
        if (length < got && text.length <= limit)
            string = arena_string(arena, text_string(&text));
    }
    text_free(&text);
    return string;
}

bool peek_is_same_page(const void *a, const void *b) {
    return (uintptr_t)a / PAGE == (uintptr_t)b / PAGE;
}

bool peek_is_mapped(const void *address, size_t size) {
    uintptr_t offset = (uintptr_t)address % PAGE;
    int saved = errno;
    bool mapped =
        size <= UINTPTR_MAX - (uintptr_t)address &&
        (msync((char *)address - offset, size + offset, MS_ASYNC) == 0 || errno != ENOMEM);
    errno = saved;
    return mapped;
}

enum host_memory peek_classify(const void *address) {
    Dl_info object;
    lock_assert_none();
    if (!peek_readable(address, 1))
        return address && peek_is_mapped(address, 1) ? HOST_NO_ACCESS : HOST_UNMAPPED;
    if (is_on_stack(address, 1))
        return HOST_STACK;
    return dladdr(address, &object) ? HOST_STATIC : HOST_HEAP;
}
