/* Declares every function in libc.def. Include it first. */
#pragma once

/* The fortified and inline forms would hide the definitions. */
#undef _FORTIFY_SOURCE

#include "base/export.h"
#include "host/libc.h"

#include <aio.h>
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#undef fread_unlocked
#undef fwrite_unlocked

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* What fortified programs call. `room` is the size of the buffer. */
size_t __fread_chk(void *buffer, size_t room, size_t size, size_t count, FILE *file);
size_t __fread_unlocked_chk(void *buffer, size_t room, size_t size, size_t count, FILE *file);
ssize_t __pread_chk(int file, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __pread64_chk(int file, void *buffer, size_t size, off_t offset, size_t room);
ssize_t __read_chk(int file, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int file, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int file, void *buffer, size_t size, size_t room, int flags,
                       __SOCKADDR_ARG peer, socklen_t *peer_size);
int __ppoll_chk(struct pollfd *files, nfds_t count, const struct timespec *timeout,
                const sigset_t *mask, size_t room);

#if !__GLIBC_PREREQ(2, 35)
int epoll_pwait2(int file, struct epoll_event *events, int count, const struct timespec *timeout,
                 const sigset_t *mask);
#endif
