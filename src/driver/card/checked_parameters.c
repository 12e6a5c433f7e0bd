#include "driver/card/checked_parameters.h"

#include "base/heap.h"
#include "driver/card/allocation_table.h"

/* The list and the check parameter share one piece of memory. */
static size_t size_needed(const struct launch *launch, const struct checked_kernel *checked) {
    return (launch->kernel->signature.slot_count + 1) * sizeof(void *) +
           checked->rewrite.parameter_size;
}

static void **fill(void **parameters, const struct launch *launch,
                   const struct check_launch *bounds, bool wants_table) {
    const struct checked_kernel *checked = launch->checked_kernel;
    const struct slot *slots = launch->kernel->signature.slots;
    uint32_t count = launch->kernel->signature.slot_count;
    for (uint32_t i = 0; i < count; i++)
        parameters[i] = launch->bytes + slots[i].offset;
    parameters[count] = parameters + count + 1;
    size_t table_count = 0;
    const struct check_bounds *table =
        checked->rewrite.table_capacity && wants_table
            ? table_entries(checked->rewrite.table_capacity, &table_count)
            : NULL;
    check_fill_parameter(&checked->rewrite, bounds, checked->addresses,
                         (struct check_head){.records = checked->slots.device_records}, table,
                         table_count, parameters[count]);
    return parameters;
}

static void give(struct checked_launch *choice, struct launch *launch, void **parameters,
                 CUstream stream) {
    struct check_head *head = parameters[launch->kernel->signature.slot_count];
    head->launch = fault_reports_expect(&launch->checked_kernel->slots, launch, stream);
    choice->function = launch->checked_kernel->function;
    choice->parameters = parameters;
}

void checked_parameters_make(struct checked_launch *choice, struct launch *launch,
                             const struct check_launch *bounds, struct checked_kernel *checked,
                             CUstream stream) {
    size_t size = size_needed(launch, checked);
    if (size > sizeof choice->room)
        choice->heap_memory = heap_resize(NULL, size);
    launch->checked_kernel = checked;
    launch->depends_on_others |= checked->rewrite.table_capacity != 0;
    /* What is allocated now says nothing of when a graph will run. */
    void *memory = choice->heap_memory ? choice->heap_memory : choice->room;
    give(choice, launch, fill(memory, launch, bounds, stream != NULL), stream);
}

/* They stay with the launch, unless they have a large table of allocations. */
__attribute__((noinline)) static void **fill_again(struct checked_launch *choice,
                                                   struct launch *launch) {
    enum { MOST_KEPT = 4096 };
    struct check_launch bounds = check_launch_of(launch);
    size_t size = size_needed(launch, launch->checked_kernel);
    void **parameters = fill(heap_resize(NULL, size), launch, &bounds, true);
    if (size <= MOST_KEPT)
        launch->checked_parameters = parameters;
    else
        choice->heap_memory = (void *)parameters;
    return parameters;
}

void checked_parameters_repeat(struct checked_launch *choice, struct launch *launch,
                               CUstream stream) {
    give(choice, launch,
         launch->checked_parameters ? launch->checked_parameters : fill_again(choice, launch),
         stream);
}
