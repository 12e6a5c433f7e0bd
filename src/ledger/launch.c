/* A launch's record. */
#include "ledger/launch.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "host/site.h"
#include "ledger/launch_parts.h"

#include <string.h>

/* With memrefs, the arguments are followed by a second buffer that has their strides in bytes. */
static size_t room_for_arguments(const struct signature *signature) {
    return round_up(signature->size, 8) << signature->has_memrefs;
}

/* One piece of memory has the record, its arguments, its note and its pointers. A note that is cut
 * short is dropped whole. */
static struct launch *allocate(struct kernel *kernel, struct launch_note note) {
    const struct signature *signature = &kernel->signature;
    int64_t described_count = note.words ? launch_note_argument_count(&note) : 0;
    if (described_count < 0) {
        note.words = NULL;
        note.word_count = described_count = 0;
    }
    size_t pointer_room = min_u64(signature->parameter_count, signature->size / sizeof(void *));
    size_t note_at = sizeof(struct launch) + room_for_arguments(signature);
    size_t described_at = note_at + note.word_count * sizeof *note.words;
    size_t pointers_at = described_at + (size_t)described_count * sizeof(struct argument);
    uint8_t *memory = heap_resize(NULL, pointers_at + pointer_room * sizeof(struct kernel_pointer));
    struct launch *launch = memset(memory, 0, note_at);
    atomic_init(&launch->references, 1);
    launch->kernel = kernel;
    launch->bytes = (uint8_t *)(launch + 1);
    launch->pointers.items = (struct kernel_pointer *)(memory + pointers_at);
    launch->pointers.capacity = pointer_room;
    launch->note = note;
    if (note.words) {
        launch->note.words = memcpy(memory + note_at, note.words, described_at - note_at);
        launch->described.items = (struct argument *)(memory + described_at);
        launch->described.count = (size_t)described_count;
        launch_unpack_note(launch);
    }
    return launch;
}

struct launch *launch_create(struct call *call, const struct launch_request *request,
                             struct kernel *kernel, struct context *context,
                             struct launch_note note) {
    struct launch *launch = allocate(kernel, note);
    launch->context = context;
    launch->site = call_site(call);
    launch->framework = site_framework(launch->site);
    launch->from_runtime = call_is_from_runtime(call);
    memcpy(launch->grid, request->grid, sizeof launch->grid);
    memcpy(launch->block, request->block, sizeof launch->block);
    memcpy(launch->cluster, request->cluster, sizeof launch->cluster);
    launch->dynamic_shared_size = request->dynamic_shared_size;
    launch->cooperative = request->cooperative;
    launch->may_overlap = request->may_overlap;
    launch->valid_for_version = note.holds_buffers ? 0 : allocation_version();
    launch_read_arguments(launch, request);
    if (kernel->signature.has_memrefs)
        launch_scale_strides(launch);
    launch_find_pointers(launch);
    return launch;
}

struct launch *launch_of_child(const struct launch *root, struct kernel *kernel,
                               const struct exec_child *child) {
    struct launch *launch =
        allocate(kernel, (struct launch_note){.holds_buffers = root->note.holds_buffers});
    memcpy(launch->bytes, child->arguments,
           min_u64(child->kernel->parameter_size, kernel->signature.size));
    launch->readable_slots = kernel->signature.slot_count;
    launch->context = root->context;
    launch->site = root->site;
    launch->made_at = &child->made_at;
    launch->framework = root->framework;
    launch->from_runtime = root->from_runtime;
    memcpy(launch->grid, child->grid, sizeof launch->grid);
    memcpy(launch->block, child->block, sizeof launch->block);
    launch->dynamic_shared_size = child->dynamic_shared_size;
    launch_find_pointers(launch);
    return launch;
}

struct launch *launch_copy(const struct launch *original) {
    struct launch *launch = allocate(original->kernel, original->note);
    memcpy(&launch->kernel, &original->kernel,
           offsetof(struct launch, note) - offsetof(struct launch, kernel));
    memcpy(launch->bytes, original->bytes, room_for_arguments(&original->kernel->signature));
    launch->arguments_wrong = original->arguments_wrong;
    for (size_t i = 0; i < original->pointers.count; i++)
        launch_add_pointer(launch, original->pointers.items[i]);
    return launch;
}

void launch_spill_pointers(struct launch *launch) {
    if (!launch->has_spilled_pointers)
        launch->pointers.items = heap_copy(launch->pointers.items,
                                           launch->pointers.count * sizeof(struct kernel_pointer));
    launch->has_spilled_pointers = true;
    VECTOR_RESERVE(&launch->pointers, launch->pointers.count + 1);
}

struct launch *launch_retain(struct launch *launch) {
    if (launch)
        launch->references++;
    return launch;
}

void launch_release(struct launch *launch) {
    if (!launch || --launch->references)
        return;
    if (launch->replayed) {
        arena_free(&launch->replayed->arena);
        free(launch->replayed);
    }
    if (launch->has_spilled_pointers)
        VECTOR_FREE(&launch->pointers);
    if (launch->owners.items)
        VECTOR_FREE(&launch->owners);
    free(launch);
}
