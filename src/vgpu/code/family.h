/* The launches that a kernel makes, and that those make in turn. They are part of its run. */
#pragma once

#include "vgpu/code/launch.h"

/* Starts zeroed. */
struct vgpu_family {
    VECTOR(struct exec_child *) pending; /* The next is the last. */
    struct exec_child *running;
    struct vgpu_launch *launch; /* Of that one. */
    VECTOR(struct vgpu_child) faulty;
    VECTOR(struct exec_result) kept; /* What those, and the root's `fatal`, point into. */
    size_t span_room;                /* Of the root's footprint, once that has grown. */
};

/* Takes the launches that a kernel has made. */
void family_add_launches(struct vgpu_family *family, const struct exec_result *result);
/* The next launch to run, or null. One that a card would refuse becomes a fault of the root. Steps
 * aside. */
const struct vgpu_launch *family_next(struct vgpu_family *family, const struct vgpu_launch *root,
                                      struct vgpu_completion *completion);
/* That one has ended. Takes over its result, and adds it to the root's. */
void family_add_result(struct vgpu_family *family, struct exec_result *result,
                       struct vgpu_completion *completion);
void family_free(struct vgpu_family *family);
