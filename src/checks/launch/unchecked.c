#include "checks/launch/unchecked.h"

#include "checks/calls/sticky.h"
#include "checks/kernel/faults.h"
#include "checks/wording/launches.h"
#include "ledger/decode.h"
#include "ledger/tensor_maps.h"

static struct finding *word_freed_argument(const struct launch *launch,
                                           const struct kernel_pointer *pointer) {
    const struct parameter *parameter = launch_parameter_at(launch, pointer->offset);
    struct allocation *allocation = allocation_or_block_at(pointer->base);
    if (!parameter ||
        (parameter->kind != PARAMETER_POINTER && parameter->kind != PARAMETER_SHAPED_ARRAY) ||
        !allocation || !allocation->freed_at || cause_stands(*wording_freed_mark(allocation)))
        return NULL;
    struct finding *finding = launches_begin(launch, wording_freed_kind(allocation), FINDING_ERROR);
    finding_title(finding, "%s is given memory that was already freed for %s", launch->kernel->name,
                  parameter->name);
    finding_key(finding, "%s %s", launch->kernel->name, parameter->name);
    wording_freed(finding, allocation);
    *wording_freed_mark(allocation) = cause_of(finding);
    return finding;
}

void unchecked_report_freed_arguments(const struct launch *launch) {
    for (size_t i = 0; i < launch->pointers.count; i++) {
        if (!launch->pointers.items[i].freed)
            continue;
        struct finding *finding = word_freed_argument(launch, &launch->pointers.items[i]);
        if (finding)
            finding_send(finding);
    }
}

void unchecked_report_freed_map(const struct launch *launch, uint32_t offset) {
    struct tensor_map map;
    struct allocation *allocation =
        tensor_maps_read(launch->bytes + offset, &map) ? allocation_at(map.address) : NULL;
    if (!allocation || !allocation->freed_at || cause_stands(*wording_freed_mark(allocation)))
        return;
    struct finding *finding = launches_begin(launch, wording_freed_kind(allocation), FINDING_ERROR);
    finding_title(finding, "%s is given a tensor map of memory that was already freed",
                  launch->kernel->name);
    finding_key(finding, "%s %u", launch->kernel->name, offset);
    wording_freed(finding, allocation);
    finding_fix(finding, "free it after its last use, or encode the map again for its new memory");
    *wording_freed_mark(allocation) = cause_of(finding);
    finding_send(finding);
}

void unchecked_report_failure(const struct launch *launch, CUresult error, int64_t host_pointer) {
    if (atomic_exchange(&launch->context->failure_explained, true) || launch->arguments_wrong)
        return;
    enum finding_kind kind = sticky_kind(error);
    struct finding *finding = launches_begin(launch, kind, FINDING_ERROR);
    if (kind == FINDING_OUT_OF_BOUNDS && host_pointer >= 0) {
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        faults_word_stray(finding, launch, (uint32_t)host_pointer);
        finding_note(finding, "the kernel then failed with %s", decode_error(error));
    } else {
        finding_title(finding, "%s fails with %s", launch->kernel->name, decode_error(error));
        finding_note(finding, "its stream was free of errors just before this launch");
        finding_fix(finding, "check this launch's sizes and pointers; built with -lineinfo or with "
                             "PTX, the kernel can be checked line by line");
    }
    launch->context->failure_suppressed |= !finding_send(finding);
}
