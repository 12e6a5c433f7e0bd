/* Sharing memory and events with other processes on the virtual GPU. Exported memory moves into one
 * memory file, so that it costs one descriptor in all. Other processes open that through /proc. */
#include "vgpu/work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* What an IPC handle holds. */
struct ticket {
    uint64_t magic;
    pid_t process;
    int file;
    uint64_t inode, offset, size;
};

/* Fills the page before an allocation's bytes in the file. It is zeros once they are freed. */
struct shared_header {
    struct ticket ticket;
    atomic_uint users; /* The processes that have it mapped. */
};

#define MEMORY_MAGIC 0x6d656d7968777563 /* "cuwhymem" */
#define EVENT_MAGIC 0x7476657968777563  /* "cuwhyevt" */

static struct ticket next_export; /* Its offset is the file's size. */
static struct map imports;        /* Addresses, by import_key(). */

static uint64_t size_in_file(const struct ticket *ticket) {
    return getpagesize() + round_up(ticket->size, getpagesize());
}

static struct shared_header *header_of(char *pages) {
    return (struct shared_header *)(pages - getpagesize());
}

/* Gives the allocation's bytes, or null. */
static char *map_file(int file, const struct ticket *ticket) {
    char *start = mmap(NULL, size_in_file(ticket), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_NORESERVE, file, (off_t)ticket->offset);
    return start == MAP_FAILED ? NULL : start + getpagesize();
}

void vgpu_shared_pages_release(char *pages) {
    struct shared_header *header = header_of(pages);
    uint64_t span = size_in_file(&header->ticket);
    if (--header->users == 0)
        madvise(header, span, MADV_REMOVE);
    munmap(header, span);
}

/* Whether it is the ticket's file, and reaches to `end`. The program may have closed the
 * descriptor, and another file may have its number. */
static bool holds(int file, const struct ticket *ticket, uint64_t end) {
    struct stat status;
    return ticket->magic == MEMORY_MAGIC && fstat(file, &status) == 0 &&
           status.st_ino == ticket->inode && (uint64_t)status.st_size >= end;
}

static CUresult lacks_descriptor(void) {
    return vgpu_lacks(VGPU_LACKS_ROOM, "sharing memory with no free file descriptor",
                      "close a file, or raise `ulimit -n`");
}

static CUresult share(struct vgpu_allocation *allocation) {
    if (!holds(next_export.file, &next_export, next_export.offset)) {
        struct stat status;
        int file = memfd_create("cuwhy device memory", MFD_CLOEXEC);
        if (file < 0 || fstat(file, &status) != 0)
            return lacks_descriptor();
        next_export = (struct ticket){MEMORY_MAGIC, getpid(), file, .inode = status.st_ino};
    }
    struct ticket ticket = next_export;
    ticket.size = allocation->size;
    uint64_t end = ticket.offset + size_in_file(&ticket);
    char *pages = ftruncate(ticket.file, (off_t)end) ? NULL : map_file(ticket.file, &ticket);
    if (!pages)
        return vgpu_host_refuses(ticket.size);
    next_export.offset = end;
    *header_of(pages) = (struct shared_header){ticket, 1};
    vgpu_allocation_move(allocation, pages);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(handle && allocation && allocation->kind == ALLOCATION_DEVICE);
    REQUIRE(allocation->object.context);
    if (allocation->backing != BACKED_BY_SHARED_FILE)
        TRY(share(allocation));
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &header_of(allocation->host)->ticket, sizeof(struct ticket));
    return CUDA_SUCCESS;
}

/* False if the memory has been freed. */
static bool join_users(struct shared_header *header, const struct ticket *ticket) {
    unsigned users = header->users;
    bool is_same = memcmp(&header->ticket, ticket, sizeof *ticket) == 0;
    while (is_same && users && !atomic_compare_exchange_weak(&header->users, &users, users + 1))
        continue;
    return is_same && users;
}

static CUresult map_ticket(const struct ticket *ticket, void **result) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->file);
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return errno == EMFILE || errno == ENFILE ? lacks_descriptor() : CUDA_ERROR_INVALID_HANDLE;
    bool is_valid = ticket->size <= vgpu.profile->memory && ticket->offset % getpagesize() == 0 &&
                    ticket->offset < INT64_MAX &&
                    holds(file, ticket, ticket->offset + size_in_file(ticket));
    char *pages = is_valid ? map_file(file, ticket) : NULL;
    close(file);
    REQUIRE_HANDLE(is_valid);
    if (!pages)
        return vgpu_host_refuses(ticket->size);
    if (!join_users(header_of(pages), ticket)) {
        munmap(header_of(pages), size_in_file(ticket));
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *result = pages;
    return CUDA_SUCCESS;
}

static uint64_t import_key(const struct ticket *ticket) {
    return hash_step(hash_integer(ticket->inode), ticket->offset);
}

static CUresult import(const struct ticket *ticket, struct vgpu_allocation **allocation) {
    struct allocation_request request = {
        .kind = ALLOCATION_IMPORTED,
        .context = vgpu_current(),
        .size = ticket->size,
    };
    TRY(map_ticket(ticket, &request.host));
    CUresult error = vgpu_allocate(&request, allocation);
    if (error) {
        vgpu_shared_pages_release(request.host);
        return error;
    }
    (*allocation)->backing = BACKED_BY_SHARED_FILE;
    map_put(&imports, import_key(ticket), (void *)(*allocation)->node.start);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    struct ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && ticket.magic == MEMORY_MAGIC);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, ticket.process != getpid());
    struct vgpu_allocation *allocation =
        vgpu_allocation_starting((uint64_t)map_get(&imports, import_key(&ticket)));
    if (!allocation || allocation->kind != ALLOCATION_IMPORTED)
        TRY(import(&ticket, &allocation));
    allocation->references++;
    *address = allocation->node.start;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation && allocation->kind == ALLOCATION_IMPORTED);
    if (--allocation->references == 0)
        vgpu_object_destroy(&allocation->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event_handle) {
    ENTER(NEEDS_CONTEXT);
    const struct vgpu_event *event = vgpu_event(event_handle);
    REQUIRE(handle);
    REQUIRE_HANDLE(event && (event->flags & CU_EVENT_INTERPROCESS));
    struct ticket ticket = {.magic = EVENT_MAGIC, .process = getpid()};
    *handle = (CUipcEventHandle){0};
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

/* Work is done by the time that its event is recorded, so the two ends need no link. */
CUresult vgpu_cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    ENTER(NEEDS_CONTEXT);
    struct ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(event && ticket.magic == EVENT_MAGIC);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, ticket.process != getpid());
    return vgpu_cuEventCreate(event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
}
