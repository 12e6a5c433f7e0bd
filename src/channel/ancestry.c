#include "channel/ancestry.h"

#include "channel/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A message of one byte, with room for one descriptor. */
struct descriptor_message {
    char byte;
    struct iovec data;
    struct msghdr header;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare_message(struct descriptor_message *message) {
    *message = (struct descriptor_message){.data = {&message->byte, 1},
                                           .header = {.msg_iov = &message->data,
                                                      .msg_iovlen = 1,
                                                      .msg_control = message->control,
                                                      .msg_controllen = sizeof message->control}};
}

/* `attach` is bind() or connect(). Returns a socket that does not block, or -1. */
static int open_socket(pid_t root, __typeof__(connect) *attach) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "cuwhy-%d", root);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (line < 0 || attach(line, (struct sockaddr *)&address, size) == 0)
        return line;
    close(line);
    return -1;
}

static struct ucred peer_of(int line) {
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

/* Anyone can listen on an abstract name, so only the ancestor's own user is believed. */
static int ask(pid_t ancestor, uid_t owner) {
    int line = open_socket(ancestor, connect), file = -1;
    if (line < 0)
        return -1;
    struct descriptor_message message;
    prepare_message(&message);
    if (peer_of(line).uid == owner && fcntl(line, F_SETFL, 0) == 0 &&
        TEMP_FAILURE_RETRY(recvmsg(line, &message.header, MSG_CMSG_CLOEXEC)) == 1 &&
        CMSG_FIRSTHDR(&message.header))
        memcpy(&file, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof file);
    close(line);
    return file;
}

int ancestry_ask(void) {
    int file = -1;
    struct process_status status;
    for (pid_t each = getpid(); file < 0 && process_read(each, &status); each = status.parent)
        file = ask(each, status.owner);
    return file;
}

int ancestry_listen(pid_t root) {
    int listener = open_socket(root, bind);
    if (listener >= 0)
        listen(listener, SOMAXCONN);
    return listener;
}

void ancestry_answer(int listener, pid_t root, int file) {
    int line = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (line < 0)
        return;
    pid_t ancestor = peer_of(line).pid;
    for (struct process_status status; ancestor != root && process_read(ancestor, &status);)
        ancestor = status.parent;
    if (ancestor == root) {
        struct descriptor_message message;
        prepare_message(&message);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
        *rights = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &file, sizeof file);
        sendmsg(line, &message.header, MSG_NOSIGNAL);
    }
    close(line);
}
