#include "checks/library/operands.h"

#include "base/numbers.h"
#include "base/settings.h"
#include "checks/calls/failure.h"
#include "checks/library/names.h"
#include "checks/library/scalars.h"
#include "checks/wording/wording.h"
#include "host/peek.h"

#include <inttypes.h>

struct finding *library_finding(struct library_work *work, enum finding_kind kind,
                                const char *subject) {
    struct finding *finding = finding_create(kind, FINDING_ERROR);
    work->is_doubtful = true;
    finding->kernel = work->name;
    finding_place(finding, "call", library_work_site(work));
    finding_key(finding, "%s %s", work->name, subject);
    return finding;
}

static void send(struct library_work *work, struct finding *finding) {
    uint64_t cause = cause_of(finding);
    if (finding_send(finding))
        work->cause = cause;
}

static bool copy_value(struct library_operand *scalar) {
    if (!scalar->has_value)
        scalar->has_value = peek(scalar->value, (const void *)scalar->address, scalar->type->size);
    return scalar->has_value;
}

bool library_is_unused(const struct library_operand *operand) {
    struct library_operand *factor = (struct library_operand *)operand->factor;
    return factor && !(operand->access & CUWHY_WRITES) && factor->is_on_host &&
           copy_value(factor) && library_scalar_is_zero(factor->type, factor->value);
}

/* ---- Shapes ---- */

void library_note_shape(struct finding *finding, const struct library_operand *operand) {
    const int64_t *shape = operand->shape, *strides = operand->strides;
    uint32_t own_axes = operand->form == LIBRARY_MATRIX ? 2 : 1;
    const char *batch = "";
    if (operand->batch_name && shape[own_axes] > 1)
        batch = arena_format(&finding->arena, "; the batch has %" PRId64 ", and %s is %" PRId64,
                             shape[own_axes], operand->batch_name, strides[own_axes]);
    if (operand->form == LIBRARY_MATRIX)
        finding_note(finding,
                     "%s is stored as %" PRId64 " rows by %" PRId64 " columns, and %s is %" PRId64
                     "%s",
                     operand->name, shape[operand->is_by_rows], shape[!operand->is_by_rows],
                     operand->step_name, strides[1], batch);
    else if (operand->form == LIBRARY_VECTOR && (strides[0] != 1 || *batch))
        finding_note(finding, "%s has %" PRId64 " elements, and %s is %" PRId64 "%s", operand->name,
                     shape[0], operand->step_name ? operand->step_name : "its step", strides[0],
                     batch);
}

/* Each of these has the numbers of one mistake, given that the allocation starts at the operand. */
static bool explain_shortage(struct finding *finding, const struct library_work *work,
                             const struct library_operand *operand, uint64_t room,
                             uint64_t extent) {
    const int64_t *shape = operand->shape, *strides = operand->strides;
    uint64_t size = operand->type->size, count = shape_element_count(shape, operand->rank);
    uint32_t last = operand->rank - 1;
    if (operand->form == LIBRARY_MATRIX && !operand->is_by_rows && strides[1] == shape[1] &&
        shape[1] > shape[0] && room == count * size) {
        finding_note(finding,
                     "%s is its number of columns, as for a row-major matrix, but the library "
                     "stores matrices column by column",
                     operand->step_name);
        if (work->row_major_fix)
            finding_fix(finding, "%s; if not, set %s to %" PRId64, work->row_major_fix,
                        operand->step_name, shape[0]);
        else
            finding_fix(finding,
                        "if %s is row-major, pass it as its transpose, of %" PRId64
                        " rows by %" PRId64 " columns; if not, set %s to %" PRId64,
                        operand->name, shape[1], shape[0], operand->step_name, shape[0]);
    } else if (size > 1 && room == extent / size) {
        finding_note(finding, "the allocation has one byte for each element");
        finding_fix(finding, "multiply its size by the %" PRIu64 " bytes of an element%s", size,
                    operand->rank == 1 && !(room % size) && !(operand->access & CUWHY_PARTLY)
                        ? "; or, if the call's count is in bytes, give that in elements"
                        : "");
    } else if (operand->batch_name && size > 1 && room == count * size &&
               (uint64_t)strides[last] == room / (uint64_t)shape[last]) {
        finding_fix(finding, "%s counts elements and not bytes: set it to %" PRIu64,
                    operand->batch_name, count / (uint64_t)shape[last]);
    } else if (operand->form == LIBRARY_MATRIX && strides[1] == shape[0] * (int64_t)size &&
               size > 1 && room == count * size) {
        finding_fix(finding, "%s counts elements and not bytes: set it to %" PRId64,
                    operand->step_name, shape[0]);
    } else if (size == sizeof(double) * (operand->type->kind == 'c' ? 2 : 1) &&
               operand->type->kind != 'i' && operand->type->kind != 'u' && count * size == extent &&
               2 * room == extent) {
        finding_note(finding, "that is just the room for as many elements of single precision");
        finding_fix(finding,
                    "if %s holds those, call the routine for single precision; if not, give it %s",
                    operand->name, wording_bytes(finding, extent));
    } else {
        return false;
    }
    return true;
}

static struct finding *word_shortage(struct library_work *work,
                                     const struct library_operand *operand,
                                     const struct allocation *owner, uint64_t room,
                                     uint64_t extent) {
    struct finding *finding = library_finding(work, FINDING_OUT_OF_BOUNDS, operand->name);
    uint64_t size = operand->type->size, offset = operand->address - owner->node.start;
    const char *verb = operand->access & CUWHY_WRITES ? "writes" : "reads";
    const char *words = library_operand_words(finding, work, operand);
    if (extent == UINT64_MAX)
        finding_title(finding, "%s %s past the end of %s, whose sizes overflow 64 bits", work->name,
                      verb, words);
    else
        finding_title(finding,
                      "%s %s past the end of %s, which needs room for %" PRIu64
                      " elements and has it for %" PRIu64,
                      work->name, verb, words, extent / size, room / size);
    if (operand->explain_size)
        finding_note(finding, "%s", operand->explain_size(&finding->arena, work, operand));
    else
        library_note_shape(finding, operand);
    if (offset)
        finding_note(finding, "%s points %s into %s", operand->name, wording_bytes(finding, offset),
                     wording_allocation(finding, owner));
    else
        finding_note(finding, "%s points to %s", operand->name, wording_allocation(finding, owner));
    if (extent == UINT64_MAX)
        finding_fix(finding, "correct the sizes and strides that describe %s", words);
    else if (offset || library_caller(work) ||
             !explain_shortage(finding, work, operand, room, extent))
        finding_fix(finding,
                    "give %s room for %" PRIu64 " %s elements, which is %s, or correct the sizes "
                    "that describe it",
                    words, extent / size, operand->type->name, wording_bytes(finding, extent));
    return finding;
}

/* ---- Where it points ---- */

static void suggest_mode(struct finding *finding, const struct library_operand *operand) {
    const char *have = operand->is_on_host ? "device" : "host";
    const char *need = operand->is_on_host ? "host" : "device";
    if (operand->mode_call)
        finding_fix(finding, "pass %s in %s memory, or first choose the %s pointer mode with %s",
                    operand->name, need, have, operand->mode_call);
    else if (!(operand->access & CUWHY_READS))
        finding_fix(finding, "pass %s memory for %s, and copy the result from there", need,
                    operand->name);
    else
        finding_fix(finding, "copy the data to %s memory, and pass that for %s", need,
                    operand->name);
}

static struct finding *word_stray(struct library_work *work,
                                  const struct library_operand *operand) {
    struct finding *finding = library_finding(work, FINDING_KERNEL_ARGUMENTS, operand->name);
    const char *words = library_operand_words(finding, work, operand);
    const char *host = wording_host_memory((const void *)operand->address);
    if (!operand->address) {
        finding_title(finding, "%s is given a null pointer for %s", work->name, words);
        finding_fix(finding, "allocate %s before this call, and check that this succeeded", words);
    } else if (host && !operand->is_on_host) {
        finding_title(finding, "%s is given %s for %s, where %s device memory", work->name, host,
                      words, operand->mode_call ? "its pointer mode needs" : "it needs");
        suggest_mode(finding, operand);
        if (operand->type->size != sizeof(void *) && wording_pointee(operand->address))
            finding_fix(finding, "pass the device pointer itself for %s, and not its address",
                        operand->name);
    } else {
        finding_title(finding, "%s is given 0x%" PRIx64 " for %s, which leads to no memory",
                      work->name, operand->address, words);
        if (wording_truncated(finding, operand->address))
            return finding;
        if (operand->is_member)
            finding_fix(finding, "pass an array on the device that holds a pointer to each member "
                                 "of the batch, and not the members themselves");
        else
            finding_fix(finding, "pass a pointer to %s memory for %s",
                        operand->is_on_host ? "host" : "device", words);
    }
    return finding;
}

__attribute__((noinline)) static bool check_on_host(struct library_work *work,
                                                    struct library_operand *operand) {
    const struct allocation *owner = allocation_at(operand->address);
    if (owner && !owner->freed_at && allocation_is_on_device(owner)) {
        struct finding *finding = library_finding(work, FINDING_KERNEL_ARGUMENTS, operand->name);
        finding_title(finding, "%s is given device memory for %s, where %s host memory", work->name,
                      operand->name, operand->mode_call ? "its pointer mode needs" : "it needs");
        finding_note(finding, "%s points to %s", operand->name, wording_allocation(finding, owner));
        /* A result is copied there, and a card's driver goes by the address. */
        bool is_copied = operand->access == CUWHY_WRITES && operand->form == LIBRARY_SCALAR;
        finding_note(finding, is_copied ? "a card may copy it there anyway, but that is undefined"
                                        : "the library then reads it from the host, and crashes");
        finding->severity = is_copied ? FINDING_WARNING : FINDING_ERROR;
        suggest_mode(finding, operand);
        send(work, finding);
        operand->is_on_host = !is_copied;
        return is_copied;
    }
    /* A look at host memory may cost a system call. */
    if (!backend->is_virtual && !(settings_get()->checks & (CHECK_INIT | CHECK_RACE)))
        return true;
    uint64_t extent = library_operand_extent(operand);
    if (operand->form == LIBRARY_SCALAR && copy_value(operand)) {
        library_check_scalar_type(work, operand);
        return true;
    }
    if (operand->form != LIBRARY_SCALAR && peek_is_mapped((const void *)operand->address, extent))
        return true;
    send(work, word_stray(work, operand));
    return false;
}

/* Some systems let a card reach all of the host's memory. */
static bool is_unknown_but_reachable(uint64_t address) {
    const struct context *context = context_current();
    return backend_knows_address(address) ||
           (!backend->is_virtual && context && peek_readable((const void *)address, 1) &&
            backend_attribute(context->device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS));
}

static void report_stray(struct library_work *work, const struct library_operand *operand) {
    uint64_t earlier =
        operand->address ? failure_behind("CUdeviceptr", operand->address) : failure_behind_null(0);
    work->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (cause_stands(earlier))
        work->cause = earlier;
    else
        send(work, word_stray(work, operand));
}

static void report_freed(struct library_work *work, const struct library_operand *operand,
                         struct allocation *owner) {
    cause_mark *mark = wording_freed_mark(owner);
    if (cause_stands(*mark)) {
        work->cause = *mark;
        return;
    }
    struct finding *finding = library_finding(work, wording_freed_kind(owner), operand->name);
    const char *words = library_operand_words(finding, work, operand);
    finding_title(finding, "%s is given memory that was already freed for %s", work->name, words);
    wording_freed(finding, owner);
    *mark = cause_of(finding);
    send(work, finding);
}

static void report_misaligned(struct library_work *work, const struct library_operand *operand,
                              uint32_t alignment) {
    struct finding *finding = library_finding(work, FINDING_MISALIGNED, operand->name);
    finding_title(finding, "%s is given an address for %s that is not a multiple of %u", work->name,
                  library_operand_words(finding, work, operand), alignment);
    finding_note(finding, "it is 0x%" PRIx64 ", and the elements are %s", operand->address,
                 operand->type->name);
    finding_fix(finding, "count its offset in elements and not in bytes, or pad it to %u bytes",
                alignment);
    work->failure = CUDA_ERROR_MISALIGNED_ADDRESS;
    send(work, finding);
}

static void report_shortage(struct library_work *work, const struct library_operand *operand,
                            struct allocation *owner, uint64_t room, uint64_t extent) {
    uint64_t needed = extent + min_u64(owner->size - room, UINT64_MAX - extent);
    if (extent - room > LIBRARY_UNNOTICED_BYTES && owner->kind != ALLOCATION_BLOCK)
        work->failure = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (work->row_major_fix && cause_stands(work->cause))
        return;
    /* Whatever reads a result that had too little room overruns it in the same way. */
    if (cause_stands(owner->shortage) && needed == owner->size_needed) {
        work->cause = owner->shortage;
        return;
    }
    struct finding *finding = word_shortage(work, operand, owner, room, extent);
    owner->shortage = cause_of(finding);
    owner->size_needed = operand->access & CUWHY_WRITES ? needed : 0;
    owner->size_given = owner->size;
    owner->needed_by = NULL;
    send(work, finding);
}

__attribute__((noinline)) static void check_on_device(struct library_work *work,
                                                      const struct library_operand *operand) {
    uint64_t extent = library_operand_extent(operand), start, size;
    if (!extent)
        return;
    struct allocation *owner = allocation_or_block_at(operand->address);
    if (owner && owner->freed_at && !allocation_is_still_freed(owner, operand->address))
        owner = NULL;
    uint32_t alignment = operand->type->size / (operand->type->kind == 'c' ? 2 : 1);
    uint64_t room = owner ? owner->node.start + owner->size - operand->address : 0;
    bool is_aligned = !(operand->address & (alignment - 1));
    if (owner && !owner->freed_at && extent <= room && is_aligned)
        return;
    work->is_doubtful = true;
    if (library_is_unused(operand))
        return;
    if (!owner) {
        if (!is_unknown_but_reachable(operand->address))
            report_stray(work, operand);
    } else if (owner->freed_at) {
        report_freed(work, operand, owner);
    } else if (!is_aligned) {
        report_misaligned(work, operand, alignment);
    } else if (owner->kind == ALLOCATION_BLOCK ||
               !allocation_find_whole(operand->address, &start, &size) ||
               extent > start + size - operand->address) {
        report_shortage(work, operand, owner, room, extent);
    }
}

bool library_check_operand(struct library_work *work, struct library_operand *operand) {
    if (operand->is_on_host)
        return check_on_host(work, operand);
    if (!(settings_get()->checks & CHECK_BOUNDS))
        return true;
    if (operand->pointer_count) {
        struct library_operand pointers = library_operand_pointers(operand);
        check_on_device(work, &pointers);
    } else {
        check_on_device(work, operand);
    }
    return true;
}
