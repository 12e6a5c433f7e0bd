/* A file's targets and kernels, as JSON. */
#include "base/numbers.h"
#include "doctor/inspect/inspect.h"
#include "image/names.h"
#include "ptx/ptx.h"
#include "report/fields.h"

#include <string.h>

/* Past these limits, kernels are listed only on request, so that a large library stays packed. */
enum { MOST_BYTES_UNASKED = 16 << 20, MOST_KERNELS_UNASKED = 40 };

struct kernel_listing {
    const struct inspection *inspection;
    struct arena arena;
    json_t *kernels;
    const char *target; /* Of the part being listed. */
    size_t count;       /* Listed or not. */
    bool is_partial;    /* Some part could not be read. */
};

static void add_to(json_t *object, const char *name, uint64_t value) {
    field_set_count(object, name, field_count(object, name) + value);
}

static int compare_parts(const void *a, const void *b) {
    const struct image_part *left = a, *right = b;
    if (left->kind != right->kind)
        return (int)right->kind - (int)left->kind;
    if (left->target.sm != right->target.sm)
        return left->target.sm < right->target.sm ? -1 : 1;
    if (left->target.suffix != right->target.suffix)
        return left->target.suffix - right->target.suffix;
    return (int)left->ptx_version - (int)right->ptx_version;
}

static json_t *describe_targets(struct arena *arena, const struct code_file *file) {
    VECTOR(struct image_part) parts = {0};
    for (size_t i = 0; i < file->units.count; i++)
        for (size_t j = 0; j < file->units.items[i].image->part_count; j++)
            VECTOR_PUSH(&parts, file->units.items[i].image->parts[j]);
    if (parts.count)
        qsort(parts.items, parts.count, sizeof *parts.items, compare_parts);
    json_t *targets = json_array(), *target = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        const struct image_part *part = &parts.items[i];
        if (!i || compare_parts(part - 1, part)) {
            target = json_pack("{ss}", "name", inspect_target_name(arena, part));
            if (part->kind == IMAGE_PTX)
                field_set_string(
                    target, "ptx_version",
                    arena_format(arena, "%u.%u", part->ptx_version / 10, part->ptx_version % 10));
            json_array_append_new(targets, target);
        }
        add_to(target, "images", 1);
        add_to(target, "bytes", part->full_size);
    }
    VECTOR_FREE(&parts);
    return targets;
}

/* Null if the kernel is not wanted. */
static json_t *add_kernel(struct kernel_listing *listing, const char *symbol,
                          const struct profile_kernel *needs) {
    const regex_t *wanted = listing->inspection->wanted_kernels;
    if (listing->count++ >= MOST_KERNELS_UNASKED && !wanted)
        return NULL;
    struct arena arena = {0};
    const char *name = name_decode(&arena, symbol).signature;
    json_t *kernel = NULL;
    if (!wanted || regexec(wanted, name, 0, NULL, 0) == 0 ||
        regexec(wanted, symbol, 0, NULL, 0) == 0) {
        kernel = json_pack("{ss}", "target", listing->target);
        field_set_string(kernel, "name", name);
        field_set_string(kernel, "symbol", symbol);
        json_object_set_new(kernel, "parameter_sizes", json_array());
        field_set_count(kernel, "shared", needs->static_shared);
        field_set_count(kernel, "largest_block",
                        profile_largest_block(listing->inspection->card, needs));
        json_array_append_new(listing->kernels, kernel);
    }
    arena_free(&arena);
    return kernel;
}

static uint32_t bound_on_threads(const uint32_t most[3], const uint32_t required[3]) {
    const uint32_t *axes = required[0] ? required : most;
    return axes[0] * max_u64(axes[1], 1) * max_u64(axes[2], 1);
}

static void add_parameter(json_t *kernel, uint64_t size) {
    json_array_append_new(json_object_get(kernel, "parameter_sizes"),
                          json_integer((json_int_t)size));
}

static void list_cubin(struct kernel_listing *listing, const struct cubin *cubin) {
    for (const struct cubin_kernel *each = cubin->kernels;
         each < cubin->kernels + cubin->kernel_count; each++) {
        struct profile_kernel needs = {
            .registers = each->registers,
            .static_shared = each->shared_size,
            .max_threads = bound_on_threads(each->max_threads, each->required_threads)};
        json_t *kernel = add_kernel(listing, each->name, &needs);
        if (!kernel)
            continue;
        for (size_t i = 0; i < each->parameter_count; i++)
            add_parameter(kernel, each->parameters[i].size);
        field_set_count(kernel, "registers", each->registers);
        field_set_count(kernel, "reserved_shared", each->reserved_shared);
        field_set_count(kernel, "local", each->local_size);
        field_set_count(kernel, "constant", each->constant_size);
    }
}

/* Registers, and so the stack, are settled only when the PTX is compiled. */
static void list_ptx(struct kernel_listing *listing, const struct ptx_module *module) {
    for (size_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *each = module->functions[i];
        if (!each->is_kernel || !each->is_defined)
            continue;
        struct profile_kernel needs = {
            .max_threads = bound_on_threads(each->max_threads, each->required_threads)};
        for (size_t j = 0; j < each->variable_count; j++)
            needs.static_shared +=
                each->variables[j]->space == PTX_SHARED ? each->variables[j]->size : 0;
        json_t *kernel = add_kernel(listing, each->name, &needs);
        for (size_t j = 0; kernel && j < each->parameter_count; j++)
            add_parameter(kernel, each->parameters[j]->size);
    }
}

static void list_part(struct kernel_listing *listing, struct image_part *part) {
    listing->target = inspect_target_name(&listing->arena, part);
    size_t size;
    const char *bytes = image_part_bytes(part, &size);
    const struct cubin *cubin = image_part_cubin(part);
    struct ptx_error error;
    struct ptx_module *module =
        bytes && part->kind == IMAGE_PTX ? ptx_parse(bytes, size, &error) : NULL;
    if (cubin)
        list_cubin(listing, cubin);
    if (module) {
        list_ptx(listing, module);
        ptx_module_free(module);
    }
    listing->is_partial |= !cubin && !module;
    image_part_release(part);
}

/* What the card would load, or else the newest machine code, or else anything. */
static struct image_part *part_to_list(const struct inspection *inspection,
                                       const struct code_unit *unit) {
    struct image *image = unit->image;
    if (unit->is_link_input || image->problem)
        return NULL;
    struct image_part *best = image_choose(image, inspection->card->capability);
    if (best)
        return best;
    for (struct image_part *part = image->parts; part < image->parts + image->part_count; part++)
        if (!best || (part->kind == IMAGE_CUBIN &&
                      (best->kind != IMAGE_CUBIN || part->target.sm > best->target.sm)))
            best = part;
    return best;
}

static void describe_kernels(json_t *description, const struct inspection *inspection,
                             const struct code_file *file) {
    size_t size = 0;
    for (size_t i = 0; i < file->units.count; i++) {
        const struct image_part *part = part_to_list(inspection, &file->units.items[i]);
        size += part ? part->full_size : 0;
    }
    if (!inspection->wanted_kernels && (inspection->is_brief || size > MOST_BYTES_UNASKED))
        return;
    struct kernel_listing listing = {.inspection = inspection, .kernels = json_array()};
    for (size_t i = 0; i < file->units.count; i++) {
        struct image_part *part = part_to_list(inspection, &file->units.items[i]);
        if (part)
            list_part(&listing, part);
    }
    field_set_count(description, "kernel_count", listing.count);
    json_object_set_new(description, "all_read", json_boolean(!listing.is_partial));
    json_object_set_new(description, "kernels", listing.kernels);
    arena_free(&listing.arena);
}

json_t *inspect_describe(const struct inspection *inspection, const struct code_file *file,
                         struct fitness fitness) {
    struct arena arena = {0};
    json_t *description = json_object();
    field_set_string(description, "path", file->path);
    field_set_string(description, "format", file->format);
    field_set_count(description, "images", file->units.count);
    json_object_set_new(description, "loads", json_boolean(fitness.loads));
    json_object_set_new(description, "loads_in_part", json_boolean(fitness.loads_in_part));
    field_set_count(description, "images_for_other_cards", fitness.for_other_cards);
    json_object_set_new(description, "targets", describe_targets(&arena, file));
    describe_kernels(description, inspection, file);
    arena_free(&arena);
    return description;
}
