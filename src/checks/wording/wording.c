#include "checks/wording/wording.h"

#include "base/heap.h"
#include "base/text.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/runtime_call.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MEBIBYTE = 1 << 20 };

struct finding *wording_begin(struct call *call, enum finding_kind kind, const char *role) {
    struct finding *finding = finding_create(kind, FINDING_ERROR);
    finding_place(finding, role, call_site(call));
    return finding;
}

/* By the start of the driver's name, the longer first. NVIDIA's runtime does not tell us which of
 * its calls is in progress, so on a real GPU this gives the usual one. */
static const struct {
    const char *start, *runtime, *pycuda, *python;
} call_names[] = {
    {"cuMemcpyHtoDAsync", "cudaMemcpyAsync", "memcpy_htod_async", "a copy to the device"},
    {"cuMemcpyDtoHAsync", "cudaMemcpyAsync", "memcpy_dtoh_async", "a copy to the host"},
    {"cuMemcpyDtoDAsync", "cudaMemcpyAsync", "memcpy_dtod_async", "a copy on the device"},
    {"cuMemcpyHtoD", "cudaMemcpy", "memcpy_htod", "a copy to the device"},
    {"cuMemcpyDtoH", "cudaMemcpy", "memcpy_dtoh", "a copy to the host"},
    {"cuMemcpyDtoD", "cudaMemcpy", "memcpy_dtod", "a copy on the device"},
    {"cuMemcpyAsync", "cudaMemcpyAsync", "a copy", "a copy"},
    {"cuMemcpy2D", "cudaMemcpy2D", "Memcpy2D", "a copy"},
    {"cuMemcpy3D", "cudaMemcpy3D", "Memcpy3D", "a copy"},
    {"cuMemcpy", "cudaMemcpy", "a copy", "a copy"},
    {"cuMemsetD8Async", "cudaMemsetAsync", "a memset", "a fill"},
    {"cuMemset", "cudaMemset", "a memset", "a fill"},
    {"cuMemAllocAsync", "cudaMallocAsync", "an allocation", "an allocation"},
    {"cuMemAllocManaged", "cudaMallocManaged", "an allocation", "an allocation"},
    {"cuMemAllocPitch", "cudaMallocPitch", "mem_alloc_pitch", "an allocation"},
    {"cuMemAllocHost", "cudaMallocHost", "an allocation", "an allocation"},
    {"cuMemHostAlloc", "cudaHostAlloc", "an allocation", "an allocation"},
    {"cuMemAlloc", "cudaMalloc", "mem_alloc", "an allocation"},
    {"cuMemFreeAsync", "cudaFreeAsync", NULL, NULL},
    {"cuMemFreeHost", "cudaFreeHost", NULL, NULL},
    {"cuMemFree", "cudaFree", NULL, NULL},
    {"cuMemHostUnregister", "cudaHostUnregister", "unregister", "unpinning"},
};

const char *wording_call(struct call *call) {
    const char *name = call_name(call);
    if (runtime_call_name() && call_framework(call) == CUWHY_CUDA_C)
        return name;
    for (size_t i = 0; i < COUNT_OF(call_names); i++)
        if (string_starts_with(api_entries[call->id].name, call_names[i].start))
            return spellings_choose(
                &(struct spellings){.runtime = call_names[i].runtime,
                                    .driver = name,
                                    .pycuda = call_names[i].pycuda,
                                    .other = call_names[i].python ? call_names[i].python : name},
                call_framework(call), call_is_from_runtime(call));
    return name;
}

void wording_never_ran(const struct call *call, struct finding *finding) {
    const char *name = api_entries[call->id].name;
    if (string_starts_with(name, "cuLaunch") && !string_equals(name, "cuLaunchHostFunc"))
        finding_note(finding, "the kernel never ran");
}

/* nvcc's host code reaches each such variable through a pointer, and does not look at the result of
 * the call that sets it. Memory of our own there would only hold made-up values. */
void wording_unplaced_variables(const struct call *call, struct finding *finding) {
    if (call && call->id == API_cuLibraryGetManaged && runtime_call_name() &&
        !string_equals(runtime_call_name(), "cudaLibraryGetManaged"))
        finding_note(finding, "its __managed__ variables get no memory, so host code that touches "
                              "one gets a segmentation fault");
}

const char *wording_number(struct finding *finding, uint64_t number) {
    return arena_format(&finding->arena, "%" PRIu64, number);
}

const char *wording_amount(struct finding *finding, uint64_t size) {
    static const char *const units[] = {"MiB", "GiB", "TiB", "PiB", "EiB"};
    if (size < MEBIBYTE)
        return arena_format(&finding->arena, "%" PRIu64 " byte%s", size, wording_plural(size));
    double amount = (double)size / MEBIBYTE;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    return arena_format(&finding->arena, "%.4g %s", amount, units[unit]);
}

const char *wording_bytes(struct finding *finding, uint64_t size) {
    const char *amount = wording_amount(finding, size);
    return size < MEBIBYTE ? amount
                           : arena_format(&finding->arena, "%" PRIu64 " bytes (%s)", size, amount);
}

const char *wording_memory_kind(const struct allocation *allocation) {
    switch (allocation->kind) {
    case ALLOCATION_MANAGED:
        return "managed memory";
    case ALLOCATION_PINNED:
        return "pinned host memory";
    case ALLOCATION_REGISTERED:
        return "registered host memory";
    case ALLOCATION_VARIABLE:
        return "a device variable";
    default:
        return allocation->host_reaches ? "pooled memory" : "device memory";
    }
}

const char *wording_free_call(const struct allocation *allocation) {
    switch (allocation->kind) {
    case ALLOCATION_PINNED:
        return allocation->from_runtime ? "cudaFreeHost" : "cuMemFreeHost";
    case ALLOCATION_REGISTERED:
        return allocation->from_runtime ? "cudaHostUnregister" : "cuMemHostUnregister";
    default:
        return allocation->from_runtime ? "cudaFree" : "cuMemFree";
    }
}

const char *wording_allocation(struct finding *finding, const struct allocation *allocation) {
    const char *size = wording_bytes(finding, allocation->size);
    if (allocation->name)
        return arena_format(&finding->arena, "the device variable %s, of %s", allocation->name,
                            size);
    return arena_format(&finding->arena, "%s of %s allocated at %s", size,
                        wording_memory_kind(allocation),
                        finding_place(finding, "allocation", allocation->allocated_at));
}

const char *wording_host_memory(const void *address) {
    switch (peek_classify(address)) {
    case HOST_STACK:
        return "host memory (the stack)";
    case HOST_HEAP:
        return "host memory (the heap)";
    case HOST_STATIC:
        return "host memory (a static variable)";
    default:
        return NULL;
    }
}

struct allocation *wording_pointee(uint64_t address) {
    uint64_t stored;
    if (allocation_at(address) || !peek(&stored, (const void *)address, sizeof stored))
        return NULL;
    struct allocation *allocation = allocation_or_block_at(stored);
    return allocation && !allocation->freed_at && allocation->node.start == stored ? allocation
                                                                                   : NULL;
}

static struct allocation *find_by_low_half(uint32_t half, struct allocation *(*after)(uint64_t)) {
    struct allocation *each = after(0);
    while (each && (each->freed_at || (uint32_t)each->node.start != half))
        each = after(each->node.start);
    return each;
}

bool wording_truncated(struct finding *finding, uint64_t value) {
    if (!value || (value != (uint32_t)value && value != (uint64_t)(int32_t)value))
        return false;
    struct allocation *meant = find_by_low_half((uint32_t)value, allocation_block_after);
    meant = meant ? meant : find_by_low_half((uint32_t)value, allocation_after);
    if (!meant)
        return false;
    meant->misuse = cause_of(finding);
    finding_note(finding, "that is the low 32 bits of the address of %s",
                 wording_allocation(finding, meant));
    finding_fix(finding, "keep the address in a pointer or a 64-bit integer all the way; with "
                         "ctypes, pass it as c_void_p");
    return true;
}

void wording_blame_ctypes(struct finding *finding, const struct site *site) {
    bool is_through_ctypes = false;
    for (uint32_t i = 0; site && i < site->frame_count; i++) {
        const struct site_frame *frame = &site->frames[i];
        is_through_ctypes |=
            frame->native && (strstr(frame->file, "_ctypes") || strstr(frame->file, "libffi"));
        if (frame->native || !is_through_ctypes)
            continue;
        const char *call =
            finding_place(finding, "call", &(struct site){frame, site->frame_count - i});
        finding_fix(finding,
                    "ctypes passes a Python int as a 32-bit C int: at %s, wrap the address in "
                    "ctypes.c_void_p(), or give the function argtypes with c_void_p for it",
                    call);
        return;
    }
}

/* ---- Freed memory ---- */

static bool is_numba_close(const struct site *site) {
    return site && site->frame_count && site_framework(site) == CUWHY_NUMBA &&
           site_passes_through(site, "reset");
}

const char *wording_context_end(const struct context *context) {
    const struct site *site = context->destroyed_at;
    if (is_numba_close(site))
        return site_passes_through(site, "close") ? "cuda.close()" : "reset()";
    if (string_equals(context->destroyed_by, "cuDevicePrimaryCtxReset") && runtime_made_call(site))
        return "cudaDeviceReset";
    return site_framework(site) == CUWHY_PYCUDA ? "detach()" : context->destroyed_by;
}

enum finding_kind wording_freed_kind(const struct allocation *allocation) {
    return allocation->freed_with_context || is_numba_close(allocation->freed_at)
               ? FINDING_CONTEXT
               : FINDING_USE_AFTER_FREE;
}

cause_mark *wording_freed_mark(struct allocation *allocation) {
    bool whole_context = allocation->context && wording_freed_kind(allocation) == FINDING_CONTEXT;
    return whole_context ? &allocation->context->misuse : &allocation->misuse;
}

static bool is_part_of_pool(const struct allocation *allocation) {
    return allocation->kind == ALLOCATION_BLOCK && !traits_of_allocation(allocation)->defers_frees;
}

void wording_freed(struct finding *finding, const struct allocation *allocation) {
    const struct site *site = allocation->freed_at;
    const char *place = finding_place(finding, "free", site);
    finding_note(finding, "it was %s", wording_allocation(finding, allocation));
    if (is_numba_close(site)) {
        const char *call = site_passes_through(site, "close") ? "cuda.close()" : "reset()";
        finding_note(finding, "%s at %s reset the context, which freed every array", call, place);
        finding_fix(finding, "copy what you need to the host before %s, or remove that call", call);
    } else if (allocation->freed_with_context) {
        const char *call = wording_context_end(allocation->context);
        finding_note(finding, "it was freed when %s at %s destroyed its context", call, place);
        finding_fix(finding, "finish with it before %s, or allocate it again afterwards", call);
    } else if (allocation->kind == ALLOCATION_VARIABLE) {
        finding_note(finding, "it was freed when its module was unloaded at %s", place);
        finding_fix(finding, "keep the module for as long as its variable is used");
    } else if (site->frame_count && traits_of_allocation(allocation)->frees_by_reference) {
        finding_note(finding, "it was freed%s at %s",
                     is_part_of_pool(allocation) ? " into its pool" : "", place);
        finding_note(finding, "besides an explicit free, Python's collector frees memory once "
                              "nothing refers to its owner, and a raw address is no reference");
        finding_fix(finding, "keep a reference to the array or allocation itself, and do not free "
                             "it, for as long as its address is used");
    } else {
        finding_note(finding, "it was freed at %s", place);
        finding_fix(finding, "free it after its last use");
    }
}

const char *wording_real(struct finding *finding, double number) {
    char *text = arena_format(&finding->arena, "%.7g", number);
    /* That it is just past 1 may be why a function fails. */
    if (fabs(number) > 1 && fabs(number) < 1.000001)
        text = arena_format(&finding->arena, "%.*g", fabs(number) > 1.00000001 ? 9 : 17, number);
    char *point = text + strspn(text, "-0123456789");
    if (*point == ',')
        *point = '.';
    return isnan(number) ? "NaN" : text;
}
