#include "base/heap.h"
#include "host/python_api.h"
#include "ledger/python/arguments.h"

#include <stdlib.h>

struct python_launcher {
    struct cuwhy_reader *reader;
    bool has_places;
    struct cuwhy_argument_places places;
    void *pick;
    void *launch; /* A Python object; or for the class, its base's python_call. */
};

static struct python_launcher create(struct cuwhy_reader *reader,
                                     const struct cuwhy_argument_places *places, void *pick,
                                     void *launch) {
    struct python_launcher launcher = {reader, places != NULL, {0}, pick, launch};
    python_api.Py_IncRef(pick);
    if (places)
        launcher.places = *places;
    launcher.places.indices =
        launcher.places.count ? heap_copy(places->indices, places->count * sizeof(int32_t)) : NULL;
    return launcher;
}

/* ---- A call ---- */

/* False if the call has no tuple where the kernel's arguments should be. */
static bool find_holder(const struct python_launcher *launcher, void *arguments,
                        struct python_items *items) {
    if (!launcher->has_places)
        return false;
    void *holder = arguments;
    ssize_t index = launcher->places.holder;
    if (index != CUWHY_NO_HOLDER)
        holder = python_api.PyTuple_GetItem(
            arguments, index < 0 ? index + python_api.PyTuple_Size(arguments) : index);
    ssize_t length = holder ? python_api.PyTuple_Size(holder) : -1;
    if (length < 0)
        python_api.PyErr_Clear();
    *items = (struct python_items){.tuple = holder, .length = (size_t)length};
    return length >= 0;
}

static bool send_picked(const struct python_launcher *launcher, void *arguments, void *keywords) {
    void *picked =
        python_api.PyObject_CallFunctionObjArgs(launcher->pick, arguments, keywords, NULL);
    bool is_sound = picked == python_api.none;
    ssize_t length = picked && !is_sound ? python_api.PyTuple_Size(picked) : -1;
    if (length >= 0)
        is_sound = python_arguments_send(
            launcher->reader, &(struct python_items){.tuple = picked, .length = (size_t)length},
            &(struct cuwhy_argument_places){0});
    python_api.Py_DecRef(picked);
    return is_sound;
}

/* False if the call must end with the exception that is set. */
static bool send_arguments(const struct python_launcher *launcher, void *arguments,
                           void *keywords) {
    struct python_items items;
    bool is_sound = find_holder(launcher, arguments, &items)
                        ? python_arguments_send(launcher->reader, &items, &launcher->places)
                        : send_picked(launcher, arguments, keywords);
    return is_sound || python_arguments_excuse(launcher->reader);
}

/* The framework may have refused or skipped the launch, and the next is another's. */
static void *end_call(void *result) {
    cuwhy_next_launch(NULL, 0, 0);
    return result;
}

/* ---- As a function ---- */

static void *call_with_tuple(void *capsule, void *arguments, void *keywords) {
    const struct python_launcher *launcher = python_api.PyCapsule_GetPointer(capsule, NULL);
    if (!send_arguments(launcher, arguments, keywords))
        return NULL;
    return end_call(python_api.PyObject_Call(launcher->launch, arguments, keywords));
}

static void *call_with_array(void *capsule, void *const *values, ssize_t count, void *keywords) {
    const struct python_launcher *launcher = python_api.PyCapsule_GetPointer(capsule, NULL);
    struct python_items items = {.array = values, .length = (size_t)count};
    if (!python_arguments_send(launcher->reader, &items, &launcher->places) &&
        !python_arguments_excuse(launcher->reader))
        return NULL;
    return end_call(python_api.call_with_array(launcher->launch, values, (size_t)count, keywords));
}

/* A function whose last arguments are the kernel's takes them as an array, like any in Python, and
 * Triton's takes a tuple. Turning one form into the other and back would cost more than the rest.
 */
static struct python_method_definition *choose_form(const struct cuwhy_argument_places *places) {
    static struct python_method_definition with_tuple = {"launch", (void *)call_with_tuple,
                                                         PYTHON_TAKES_TUPLE | PYTHON_TAKES_KEYWORDS,
                                                         NULL},
                                           with_array = {"launch", (void *)call_with_array,
                                                         PYTHON_TAKES_ARRAY | PYTHON_TAKES_KEYWORDS,
                                                         NULL};
    bool are_last = places && places->holder == CUWHY_NO_HOLDER && !places->count;
    return are_last && python_api.call_with_array ? &with_array : &with_tuple;
}

static void destroy(struct python_launcher *launcher) {
    python_api.Py_DecRef(launcher->pick);
    python_api.Py_DecRef(launcher->launch);
    free((void *)launcher->places.indices);
    free(launcher);
}

static void destroy_capsule(void *capsule) {
    destroy(python_api.PyCapsule_GetPointer(capsule, NULL));
}

void *cuwhy_launcher(struct cuwhy_reader *reader, const struct cuwhy_argument_places *places,
                     void *pick, void *launch) {
    struct python_launcher *launcher = HEAP_NEW(struct python_launcher);
    *launcher = create(reader, places, pick, launch);
    python_api.Py_IncRef(launch);
    void *capsule = python_api.PyCapsule_New(launcher, NULL, destroy_capsule);
    if (!capsule) {
        destroy(launcher);
        return NULL;
    }
    void *function = python_api.PyCFunction_NewEx(choose_form(places), capsule, NULL);
    python_api.Py_DecRef(capsule);
    return function;
}

/* ---- As a class ---- */

typedef void *python_call(void *instance, void *arguments, void *keywords);

/* A class's slot is given only the instance, so its launcher has to be found without it. */
static struct python_launcher class_launcher;

static void *call_instance(void *instance, void *arguments, void *keywords) {
    if (!send_arguments(&class_launcher, arguments, keywords))
        return NULL;
    return end_call(((python_call *)class_launcher.launch)(instance, arguments, keywords));
}

void *cuwhy_launcher_class(struct cuwhy_reader *reader, const struct cuwhy_argument_places *places,
                           void *pick, void *base) {
    static struct python_slot slots[] = {{PYTHON_CALL_SLOT, (void *)call_instance}, {0}};
    static struct python_type_definition subclass = {"cuwhy.Launcher", 0, 0, PYTHON_MAY_BE_BASE,
                                                     slots};
    void *launch = python_api.PyType_GetSlot(base, PYTHON_CALL_SLOT);
    if (!launch || class_launcher.launch)
        return NULL;
    class_launcher = create(reader, places, pick, launch);
    return python_api.PyType_FromSpecWithBases(&subclass, base);
}
