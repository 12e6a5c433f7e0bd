#include "checks/calls/host_access.h"

#include "base/numbers.h"
#include "base/text.h"
#include "checks/calls/copy.h"
#include "checks/calls/handles.h"
#include "checks/wording/wording.h"
#include "host/lock.h"
#include "host/segfault.h"
#include "host/site.h"
#include "ledger/runtime_call.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

/* free() starts by reading a header that lies this far before its argument. */
enum { HEAP_HEADER = 8 };

/* ---- The values there ---- */

union values {
    float singles[4];
    double doubles[2];
    int32_t integers[4];
};

/* The type is not known, so only readings that give everyday numbers are shown. */
static void add_reading(struct text *text, const char *type, const double *numbers, size_t count,
                        double largest) {
    for (size_t i = 0; i < count; i++)
        if (numbers[i] != 0 && !(fabs(numbers[i]) > 1e-12 && fabs(numbers[i]) < largest))
            return;
    for (size_t i = 0; i < count; i++)
        text_format(text, "%s%.7g", i ? ", " : text->length ? "; or " : "", numbers[i]);
    if (count)
        text_format(text, " as %s", type);
}

static void show_values(struct finding *finding, const struct allocation *allocation,
                        uint64_t address) {
    union values values = {0};
    size_t size = min_u64(sizeof values, allocation->node.start + allocation->size - address);
    if (!backend->read_memory(allocation->context, &values, address, size))
        return;
    double singles[4], integers[4];
    bool zeros = true;
    for (size_t i = 0; i < 4; i++) {
        singles[i] = values.singles[i];
        integers[i] = values.integers[i];
        zeros &= values.integers[i] == 0;
    }
    struct text text = {0};
    if (zeros) {
        text_add(&text, "zeros");
    } else {
        add_reading(&text, "float32", singles, size / 4, 1e12);
        add_reading(&text, "int32", integers, size / 4, 1e7);
        /* Any two floats also make a believable double, but not a round one. */
        if (address % 8 == 0 && (!text.length || (!values.integers[0] && !values.integers[2])))
            add_reading(&text, "float64", values.doubles, size / 8, 1e12);
    }
    for (size_t i = 0, shown = text.length ? 0 : size; i < shown; i++)
        text_format(&text, "%s%02x", i ? " " : "the bytes ", ((const uint8_t *)&values)[i]);
    finding_note(finding, "the device holds there: %s", text.bytes);
    text_free(&text);
}

/* ---- Findings ---- */

static const char *fix_for(struct finding *finding, const struct allocation *allocation,
                           bool writes) {
    enum cuwhy_framework framework = site_framework(allocation->allocated_at);
    const char *read = phrase_spell(PHRASE_READ_FROM_HOST, framework, allocation->from_runtime);
    const char *write = phrase_spell(PHRASE_WRITE_FROM_HOST, framework, allocation->from_runtime);
    return writes ? FILL(finding, write, read) : read;
}

static struct finding *describe_access(const struct segfault *fault,
                                       const struct allocation *allocation,
                                       const struct site *site) {
    bool dangling = allocation->freed_at && !allocation_is_on_device(allocation);
    struct finding *finding = finding_create(
        dangling ? wording_freed_kind(allocation) : FINDING_HOST_ACCESS, FINDING_ERROR);
    finding_place(finding, "access", site);
    if (dangling) {
        finding_title(finding, "host code %s %s that has been freed",
                      host_access_verb(fault->access), wording_memory_kind(allocation));
        wording_freed(finding, allocation);
        return finding;
    }
    finding_title(finding, "host code %s device memory, which only the GPU can reach",
                  host_access_verb(fault->access));
    finding_note(finding, "the address is byte %" PRIu64 " of %s",
                 fault->address - allocation->node.start, wording_allocation(finding, allocation));
    if (allocation->freed_at)
        finding_note(finding, "that was freed at %s",
                     finding_place(finding, "free", allocation->freed_at));
    else if (!call_in_progress()) /* The back end may be holding its locks. */
        show_values(finding, allocation, fault->address);
    if (call_in_progress() || runtime_call_name())
        finding_fix(finding, "%s needs a host address here: use a host variable, and copy that",
                    runtime_call_name() ? runtime_call_name() : call_name(call_in_progress()));
    else
        finding_fix(finding, "%s", fix_for(finding, allocation, fault->access == HOST_WRITES));
    return finding;
}

static struct finding *describe_free(const struct allocation *allocation, const struct site *site) {
    struct finding *finding = finding_create(FINDING_INVALID_FREE, FINDING_ERROR);
    finding_place(finding, "free", site);
    finding_title(finding, "free or delete is given %s, which is not the C library's to free",
                  wording_memory_kind(allocation));
    finding_note(finding, "it is %s", wording_allocation(finding, allocation));
    finding_fix(finding, "use %s", wording_free_call(allocation));
    return finding;
}

static const struct allocation *allocation_hit(const struct segfault *fault) {
    const struct allocation *allocation = allocation_or_block_at(fault->address);
    return allocation && (allocation->freed_at || allocation_is_on_device(allocation)) ? allocation
                                                                                       : NULL;
}

static const struct allocation *allocation_just_after(const struct segfault *fault) {
    const struct allocation *allocation = allocation_at(fault->address + HEAP_HEADER);
    return allocation && allocation->node.start == fault->address + HEAP_HEADER ? allocation : NULL;
}

static bool is_in_free(const struct segfault *fault) {
    Dl_info symbol;
    return dladdr((void *)fault->instruction, &symbol) && symbol.dli_sname &&
           strstr(symbol.dli_sname, "free");
}

static bool is_ours(const struct segfault *fault) {
    /* The ledger may be half changed if the fault is in cuwhy itself. */
    if (lock_any_held())
        return false;
    PINNED;
    return call_in_progress() || allocation_hit(fault) || allocation_just_after(fault);
}

static bool explain_call(struct call *call, const struct segfault *fault, const struct site *site) {
    call->site = site;
    return (call->copy && copy_check(call, &fault->address)) || handles_explain(call);
}

static void report(const struct segfault *fault, const struct site *site) {
    if (call_in_progress() && explain_call(call_in_progress(), fault, site))
        return;
    bool freeing = is_in_free(fault);
    struct finding *finding = NULL;
    if (freeing && allocation_just_after(fault))
        finding = describe_free(allocation_just_after(fault), site);
    else if (allocation_hit(fault) &&
             !(call_in_progress() && cause_stands(allocation_hit(fault)->misuse)))
        finding = describe_access(fault, allocation_hit(fault), site);
    if (finding) {
        finding_note(finding, "the program got a segmentation fault");
        finding_send(finding);
    }
}

static bool examine(const struct segfault *fault) {
    PINNED;
    report(fault, site_interrupted(fault->instruction));
    return false;
}

static void start(void) {
    static const struct segfault_watcher watcher = {is_ours, examine};
    segfault_watch(SEGFAULT_EXPLAINS, &watcher);
}

void host_access_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
