#include "checks/launch/layouts.h"

#include "base/heap.h"
#include "base/text.h"

#include <string.h>

static bool names_a_stride(const char *name) {
    static const char *const marks[] = {"stride", "pitch", "step"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasestr(name, marks[i]))
            return true;
    return (string_starts_with(name, "ld") || string_starts_with(name, "inc")) && strlen(name) <= 4;
}

bool layouts_is_known(const struct launch *launch, const struct argument *array) {
    const struct signature *signature = &launch->kernel->signature;
    int64_t longest = 0;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        longest = llabs(array->strides[axis]) > llabs(longest) ? array->strides[axis] : longest;
    bool is_dense = argument_is_contiguous(array, 'F');
    unsigned alike = 0, unlike = 0;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const struct argument *other = &launch->described.items[i];
        int64_t value = (int64_t)launch_slot_value(launch, parameter->slot);
        if (names_a_stride(parameter->name) ||
            (!is_dense && other->kind == CUWHY_ARGUMENT_SCALAR && !parameter->named &&
             (value == longest || value * array->type->size == longest)))
            return true;
        if (other->kind == CUWHY_ARGUMENT_ARRAY) {
            bool same = other->rank == array->rank && argument_is_contiguous(other, 'F') &&
                        !memcmp(other->shape, array->shape, array->rank * sizeof *array->shape);
            alike += same;
            unlike += !same;
        }
    }
    return is_dense && alike > 1 && !unlike;
}

/* Whether a scalar parameter or a constant has the value, or is named as a stride. */
static bool is_told(const struct launch *launch, int64_t value, bool names_count) {
    const struct signature *signature = &launch->kernel->signature;
    const struct cuwhy_image *notes = launch->kernel->module->notes;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if ((names_count && names_a_stride(parameter->name)) ||
            (int64_t)launch_slot_value(launch, parameter->slot) == value)
            return true;
    }
    for (size_t i = 0; notes && i < notes->constants.count; i++)
        if ((names_count && names_a_stride(notes->constants.items[i].name)) ||
            notes->constants.items[i].value == value)
            return true;
    return false;
}

static bool is_dense(const struct argument *view) {
    int64_t last = 0;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        last += (view->shape[axis] - 1) * view->strides[axis];
    return (uint64_t)last == (argument_element_count(view) - 1) * view->type->size;
}

static bool lie_alike(const struct argument *a, const struct argument *b) {
    for (uint32_t axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] > 1 &&
            a->strides[axis] * b->type->size != b->strides[axis] * a->type->size)
            return false;
    return true;
}

/* A kernel may go through dense views as through a row of elements, if they all lie alike. */
static bool is_taken_as_row(const struct launch *launch, const struct argument *view) {
    unsigned alike = 0;
    for (size_t i = 0; i < launch->described.count; i++) {
        const struct argument *other = &launch->described.items[i];
        if (!other->type || !other->rank ||
            argument_element_count(other) != argument_element_count(view))
            continue;
        if (other->rank != view->rank ||
            memcmp(other->shape, view->shape, view->rank * sizeof *view->shape) != 0 ||
            !lie_alike(other, view))
            return false;
        alike++;
    }
    return is_dense(view) &&
           (alike > 1 || is_told(launch, (int64_t)argument_element_count(view), false));
}

bool layouts_is_known_by_value(const struct launch *launch, const struct argument *view) {
    int64_t packed = view->type->size, longest = 0;
    /* The longest stride that is not what the shape implies. */
    for (uint32_t axis = view->rank; axis--; packed *= view->shape[axis])
        if (view->shape[axis] > 1 && view->strides[axis] != packed && view->strides[axis] > longest)
            longest = view->strides[axis];
    return is_told(launch, longest / view->type->size, true) || is_taken_as_row(launch, view);
}
