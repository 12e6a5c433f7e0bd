/* The calls that hand the program's buffers to the kernel, which would refuse a watched page. Those
 * that first touch the buffer themselves, such as fputs, fgets and printf, meet the trap. */
#include "host/replacements/replacements.h"

#include "base/numbers.h"
#include "host/page_watch.h"
#include "host/peek.h"

#include <limits.h>

/* ---- One buffer ---- */

/* `size` bytes at `buffer` are given, and `moved` of them were used if `result` is not negative. */
#define MOVES(type, name, access, size, moved, parameters, arguments)                        \
    CUWHY_EXPORT type name parameters {                                                      \
        if (!page_watch_may_cover(buffer, size))                                             \
            return LIBC(name) arguments;                                                     \
        struct iovec whole = {(void *)buffer, size};                                         \
        struct page_transfer transfer = page_transfer_begin(&whole, 1);                      \
        type result = LIBC(name) arguments;                                                  \
        page_transfer_report(&transfer, &whole, 1, (ssize_t)result < 0 ? 0 : moved, access); \
        page_transfer_end(&transfer);                                                        \
        return result;                                                                       \
    }

#define INPUT(name, ...) MOVES(ssize_t, name, HOST_WRITES, size, result, __VA_ARGS__)
#define OUTPUT(name, ...) MOVES(ssize_t, name, HOST_READS, size, result, __VA_ARGS__)
#define STREAM(name, access, ...) \
    MOVES(size_t, name, access, (size * count), (size * result), __VA_ARGS__)

/* ---- Lists of buffers ---- */

/* A list that cannot be read counts as empty, and the kernel refuses it. */
static size_t checked_count(const void *list, size_t count, size_t item_size) {
    bool is_needed = atomic_load_explicit(&page_watch_admitted, memory_order_relaxed);
    return is_needed && count <= IOV_MAX &&
                   peek_readable(list, count * item_size) == count * item_size
               ? count
               : 0;
}

#define SCATTERS(name, access, list, length, parameters, arguments)                     \
    CUWHY_EXPORT ssize_t name parameters {                                              \
        size_t listed = length;                                                         \
        if (!listed)                                                                    \
            return LIBC(name) arguments;                                                \
        struct page_transfer transfer = page_transfer_begin(list, listed);              \
        ssize_t result = LIBC(name) arguments;                                          \
        page_transfer_report(&transfer, list, listed, result < 0 ? 0 : result, access); \
        page_transfer_end(&transfer);                                                   \
        return result;                                                                  \
    }

static size_t buffer_count(const struct msghdr *message) {
    return checked_count(message, 1, sizeof *message)
               ? checked_count(message->msg_iov, message->msg_iovlen, sizeof *message->msg_iov)
               : 0;
}

#define VECTORED(name, access, ...) \
    SCATTERS(name, access, buffers, checked_count(buffers, count, sizeof *buffers), __VA_ARGS__)
#define MESSAGE(name, access, ...) \
    SCATTERS(name, access, message->msg_iov, buffer_count(message), __VA_ARGS__)

/* ---- Lists of messages ---- */

/* One transfer covers all the messages' buffers. */
static struct page_transfer begin_messages(const struct mmsghdr *messages, size_t count) {
    uintptr_t start = UINTPTR_MAX, end = 0;
    count = checked_count(messages, min_u64(count, IOV_MAX), sizeof *messages);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = buffer_count(&messages[i].msg_hdr); j--;) {
            const struct iovec *buffer = &messages[i].msg_hdr.msg_iov[j];
            if (page_watch_may_cover(buffer->iov_base, buffer->iov_len)) {
                start = min_u64(start, (uintptr_t)buffer->iov_base);
                end = max_u64(end, (uintptr_t)buffer->iov_base + buffer->iov_len);
            }
        }
    }
    return page_transfer_begin(&(struct iovec){(void *)start, end - start}, end != 0);
}

#define MESSAGES(name, access, parameters, arguments)                                          \
    CUWHY_EXPORT int name parameters {                                                         \
        struct page_transfer transfer = begin_messages(messages, count);                       \
        int result = LIBC(name) arguments;                                                     \
        for (int i = 0; i < result; i++)                                                       \
            page_transfer_report(&transfer, messages[i].msg_hdr.msg_iov,                       \
                                 messages[i].msg_hdr.msg_iovlen, messages[i].msg_len, access); \
        page_transfer_end(&transfer);                                                          \
        return result;                                                                         \
    }

/* ---- Asynchronous I/O, which may use its buffer from the call on ---- */

#define QUEUES(name, access, type)                                            \
    CUWHY_EXPORT int name(struct type *request) {                             \
        struct iovec whole = {(void *)request->aio_buf, request->aio_nbytes}; \
        struct page_transfer transfer = page_transfer_begin(&whole, 1);       \
        page_transfer_report(&transfer, &whole, 1, whole.iov_len, access);    \
        page_transfer_end(&transfer);                                         \
        return LIBC(name)(request);                                           \
    }

/* clang-format off */
INPUT(read, (int file, void *buffer, size_t size), (file, buffer, size))
INPUT(__read_chk, (int file, void *buffer, size_t size, size_t room), (file, buffer, size, room))
INPUT(pread, (int file, void *buffer, size_t size, off_t at), (file, buffer, size, at))
INPUT(pread64, (int file, void *buffer, size_t size, off_t at), (file, buffer, size, at))
INPUT(__pread_chk, (int file, void *buffer, size_t size, off_t at, size_t room),
      (file, buffer, size, at, room))
INPUT(__pread64_chk, (int file, void *buffer, size_t size, off_t at, size_t room),
      (file, buffer, size, at, room))
INPUT(recv, (int file, void *buffer, size_t size, int flags), (file, buffer, size, flags))
INPUT(__recv_chk, (int file, void *buffer, size_t size, size_t room, int flags),
      (file, buffer, size, room, flags))
INPUT(recvfrom,
      (int file, void *buffer, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *peer_size),
      (file, buffer, size, flags, peer, peer_size))
INPUT(__recvfrom_chk,
      (int file, void *buffer, size_t size, size_t room, int flags, __SOCKADDR_ARG peer,
       socklen_t *peer_size),
      (file, buffer, size, room, flags, peer, peer_size))
INPUT(getrandom, (void *buffer, size_t size, unsigned flags), (buffer, size, flags))
INPUT(mq_receive, (mqd_t queue, char *buffer, size_t size, unsigned *priority),
      (queue, buffer, size, priority))
INPUT(mq_timedreceive,
      (mqd_t queue, char *buffer, size_t size, unsigned *priority, const struct timespec *until),
      (queue, buffer, size, priority, until))

OUTPUT(write, (int file, const void *buffer, size_t size), (file, buffer, size))
OUTPUT(pwrite, (int file, const void *buffer, size_t size, off_t at), (file, buffer, size, at))
OUTPUT(pwrite64, (int file, const void *buffer, size_t size, off_t at), (file, buffer, size, at))
OUTPUT(send, (int file, const void *buffer, size_t size, int flags), (file, buffer, size, flags))
OUTPUT(sendto,
       (int file, const void *buffer, size_t size, int flags, __CONST_SOCKADDR_ARG peer,
        socklen_t peer_size),
       (file, buffer, size, flags, peer, peer_size))
MOVES(int, mq_send, HOST_READS, size, size,
      (mqd_t queue, const char *buffer, size_t size, unsigned priority),
      (queue, buffer, size, priority))
MOVES(int, mq_timedsend, HOST_READS, size, size,
      (mqd_t queue, const char *buffer, size_t size, unsigned priority,
       const struct timespec *until),
      (queue, buffer, size, priority, until))

STREAM(fread, HOST_WRITES, (void *buffer, size_t size, size_t count, FILE *file),
       (buffer, size, count, file))
STREAM(fread_unlocked, HOST_WRITES, (void *buffer, size_t size, size_t count, FILE *file),
       (buffer, size, count, file))
STREAM(__fread_chk, HOST_WRITES, (void *buffer, size_t room, size_t size, size_t count, FILE *file),
       (buffer, room, size, count, file))
STREAM(__fread_unlocked_chk, HOST_WRITES,
       (void *buffer, size_t room, size_t size, size_t count, FILE *file),
       (buffer, room, size, count, file))
STREAM(fwrite, HOST_READS, (const void *buffer, size_t size, size_t count, FILE *file),
       (buffer, size, count, file))
STREAM(fwrite_unlocked, HOST_READS, (const void *buffer, size_t size, size_t count, FILE *file),
       (buffer, size, count, file))

#define LIST int file, const struct iovec *buffers, int count
VECTORED(readv, HOST_WRITES, (LIST), (file, buffers, count))
VECTORED(preadv, HOST_WRITES, (LIST, off_t at), (file, buffers, count, at))
VECTORED(preadv64, HOST_WRITES, (LIST, off_t at), (file, buffers, count, at))
VECTORED(preadv2, HOST_WRITES, (LIST, off_t at, int flags), (file, buffers, count, at, flags))
VECTORED(preadv64v2, HOST_WRITES, (LIST, off_t at, int flags), (file, buffers, count, at, flags))
VECTORED(writev, HOST_READS, (LIST), (file, buffers, count))
VECTORED(pwritev, HOST_READS, (LIST, off_t at), (file, buffers, count, at))
VECTORED(pwritev64, HOST_READS, (LIST, off_t at), (file, buffers, count, at))
VECTORED(pwritev2, HOST_READS, (LIST, off_t at, int flags), (file, buffers, count, at, flags))
VECTORED(pwritev64v2, HOST_READS, (LIST, off_t at, int flags), (file, buffers, count, at, flags))
VECTORED(vmsplice, HOST_TOUCHES,
         (int file, const struct iovec *buffers, size_t count, unsigned flags),
         (file, buffers, count, flags))

MESSAGE(recvmsg, HOST_WRITES, (int file, struct msghdr *message, int flags), (file, message, flags))
MESSAGE(sendmsg, HOST_READS, (int file, const struct msghdr *message, int flags),
        (file, message, flags))
MESSAGES(recvmmsg, HOST_WRITES,
         (int file, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
         (file, messages, count, flags, timeout))
MESSAGES(sendmmsg, HOST_READS, (int file, struct mmsghdr *messages, unsigned count, int flags),
         (file, messages, count, flags))

QUEUES(aio_read, HOST_WRITES, aiocb)
QUEUES(aio_read64, HOST_WRITES, aiocb64)
QUEUES(aio_write, HOST_READS, aiocb)
QUEUES(aio_write64, HOST_READS, aiocb64)
/* clang-format on */
