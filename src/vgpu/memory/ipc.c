/* Sharing memory and events with other processes on the virtual GPU. Exported memory moves into a
 * memory file, which the other process opens through /proc. */
#include "vgpu/work/work.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* What an IPC handle holds. */
struct ticket {
    uint64_t magic;
    pid_t process;
    int file;
    uint64_t inode, size;
};

#define MEMORY_MAGIC 0x6d656d7968777563 /* "cuwhymem" */
#define EVENT_MAGIC 0x7476657968777563  /* "cuwhyevt" */

static struct map imports; /* Addresses, by inode. */

static void *map_file(int file, uint64_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static CUresult share(struct vgpu_allocation *allocation) {
    int file = memfd_create("cuwhy device memory", MFD_CLOEXEC);
    REQUIRE_OR(CUDA_ERROR_OPERATING_SYSTEM, file > 0);
    void *pages =
        ftruncate(file, (off_t)allocation->size) ? NULL : map_file(file, allocation->size);
    if (!pages) {
        close(file);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->shared_file = file;
    vgpu_allocation_move(allocation, pages);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    REQUIRE(handle && allocation && allocation->kind == ALLOCATION_DEVICE);
    REQUIRE(allocation->object.context);
    if (!allocation->shared_file)
        TRY(share(allocation));
    struct stat status;
    REQUIRE_OR(CUDA_ERROR_OPERATING_SYSTEM, fstat(allocation->shared_file, &status) == 0);
    struct ticket ticket = {MEMORY_MAGIC, getpid(), allocation->shared_file, status.st_ino,
                            allocation->size};
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

/* Null if the descriptor is no longer that memory. */
static void *map_ticket(const struct ticket *ticket) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->process, ticket->file);
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return NULL;
    struct stat status;
    bool same = fstat(file, &status) == 0 && status.st_ino == ticket->inode &&
                (uint64_t)status.st_size == ticket->size;
    void *pages = same ? map_file(file, ticket->size) : NULL;
    close(file);
    return pages;
}

static CUresult import(const struct ticket *ticket, struct vgpu_allocation **allocation) {
    struct allocation_request request = {
        .kind = ALLOCATION_IMPORTED,
        .context = vgpu_current(),
        .size = ticket->size,
        .host = map_ticket(ticket),
    };
    REQUIRE_HANDLE(request.host);
    CUresult error = vgpu_allocate(&request, allocation);
    if (error) {
        munmap(request.host, request.size);
        return error;
    }
    (*allocation)->backing = BACKED_BY_PAGES;
    map_put(&imports, ticket->inode, (void *)(*allocation)->node.start);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    struct ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && ticket.magic == MEMORY_MAGIC);
    REQUIRE_OR(CUDA_ERROR_INVALID_CONTEXT, ticket.process != getpid());
    struct vgpu_allocation *allocation =
        vgpu_allocation_starting((uint64_t)map_get(&imports, ticket.inode));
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
