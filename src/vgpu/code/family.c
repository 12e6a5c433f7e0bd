#include "vgpu/code/family.h"

/* Later ones mostly repeat the same faults. */
enum { MOST_FAULTY_CHILDREN = 1024 };

void family_add_launches(struct vgpu_family *family, const struct exec_result *result) {
    for (size_t i = result->child_count; i-- > 0;)
        VECTOR_PUSH(&family->pending,
                    heap_copy(result->children[i], exec_child_size(result->children[i])));
}

static CUresult create_launch(struct exec_child *child, const struct vgpu_launch *root,
                              struct vgpu_launch **launch) {
    struct vgpu_context *context = root->program->context;
    struct function *parent, *function;
    TRY(vgpu_function(root->function, context, &parent));
    TRY(vgpu_module_function(parent->module, child->kernel->name, &function));
    size_t size = child->kernel->parameter_size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, child->arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &size, CU_LAUNCH_PARAM_END};
    struct vgpu_launch_request request = {.function = HANDLE_OF(function),
                                          .dynamic_shared_size = child->dynamic_shared_size,
                                          .extra = extra};
    memcpy(request.grid, child->grid, sizeof request.grid);
    memcpy(request.block, child->block, sizeof request.block);
    return vgpu_launch_create(&request, context, launch);
}

static void note_refusal(const struct exec_child *child, struct exec_result *root) {
    for (size_t i = 0; i < root->fault_count; i++)
        if (root->faults[i].access.instruction == child->made_at.instruction)
            return;
    struct fault *faults = ARENA_ARRAY(&root->arena, struct fault, root->fault_count + 1);
    for (size_t i = 0; i < root->fault_count; i++)
        faults[i] = root->faults[i];
    struct fault *added = &faults[root->fault_count++];
    *added = (struct fault){.kind = FAULT_CHILD_LAUNCH,
                            .access = child->made_at,
                            .thread_count = 1,
                            .child.problem = FAULT_CHILD_RESOURCES};
    exec_child_describe(child, added);
    root->faults = faults;
}

static void drop_running(struct vgpu_family *family) {
    if (family->launch)
        vgpu_launch_release(family->launch);
    free(family->running);
    family->launch = NULL;
    family->running = NULL;
}

const struct vgpu_launch *family_next(struct vgpu_family *family, const struct vgpu_launch *root,
                                      struct vgpu_completion *completion) {
    for (drop_running(family); family->pending.count && !completion->result.fatal;
         drop_running(family)) {
        family->running = family->pending.items[--family->pending.count];
        if (create_launch(family->running, root, &family->launch) == CUDA_SUCCESS)
            return family->launch;
        note_refusal(family->running, &completion->result);
    }
    return NULL;
}

static void add_spans(struct exec_result *root, size_t *room, const struct exec_result *child) {
    size_t count = root->span_count + child->span_count;
    if (!child->span_count)
        return;
    if (count > *room)
        root->footprint =
            heap_resize((void *)root->footprint, (*room = 2 * count) * sizeof(struct span));
    for (size_t i = 0; i < child->span_count; i++) {
        struct span span = child->footprint[i];
        if (span.mask)
            span.mask = arena_copy(&root->arena, span.mask, divide_up(span.size, 64) * 8);
        ((struct span *)root->footprint)[root->span_count++] = span;
    }
}

static void add_give_ups(struct exec_result *root, const struct exec_result *child) {
    for (const struct exec_give_up *each = child->give_ups;
         each < child->give_ups + child->give_up_count; each++) {
        bool is_known = false;
        for (size_t i = 0; i < root->give_up_count; i++)
            is_known |= root->give_ups[i].reason == each->reason;
        if (is_known)
            continue;
        struct exec_give_up *all =
            ARENA_ARRAY(&root->arena, struct exec_give_up, root->give_up_count + 1);
        for (size_t i = 0; i < root->give_up_count; i++)
            all[i] = root->give_ups[i];
        all[root->give_up_count++] = *each;
        root->give_ups = all;
    }
}

void family_add_result(struct vgpu_family *family, struct exec_result *result,
                       struct vgpu_completion *completion) {
    struct exec_result *root = &completion->result;
    family_add_launches(family, result);
    add_spans(root, &family->span_room, result);
    add_give_ups(root, result);
    root->synchronizes |= result->synchronizes;
    root->releases |= result->releases;
    root->fatal = result->fatal;
    if (!result->fault_count || (family->faulty.count >= MOST_FAULTY_CHILDREN && !result->fatal)) {
        exec_result_free(result);
        return;
    }
    VECTOR_PUSH(&family->faulty, (struct vgpu_child){family->launch->function, family->running,
                                                     result->faults, result->fault_count});
    VECTOR_PUSH(&family->kept, *result);
    family->running = NULL;
    completion->children = family->faulty.items;
    completion->child_count = family->faulty.count;
}

void family_free(struct vgpu_family *family) {
    drop_running(family);
    for (size_t i = 0; i < family->pending.count; i++)
        free(family->pending.items[i]);
    for (size_t i = 0; i < family->faulty.count; i++) {
        free((void *)family->faulty.items[i].launch);
        exec_result_free(&family->kept.items[i]);
    }
    VECTOR_FREE(&family->pending);
    VECTOR_FREE(&family->faulty);
    VECTOR_FREE(&family->kept);
}
