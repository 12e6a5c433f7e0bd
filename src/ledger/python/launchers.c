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

/* The tuple that has the kernel's arguments, and its length; null if the call has none there. */
static void *find_holder(const struct python_launcher *launcher, void *arguments, ssize_t *length) {
    if (!launcher->has_places)
        return NULL;
    ssize_t index = launcher->places.holder;
    *length = python_api.PyTuple_Size(arguments);
    if (index == CUWHY_NO_HOLDER)
        return arguments;
    void *holder = python_api.PyTuple_GetItem(arguments, index < 0 ? index + *length : index);
    if (holder && (*length = python_api.PyTuple_Size(holder)) >= 0)
        return holder;
    python_api.PyErr_Clear();
    return NULL;
}

static bool send_picked(const struct python_launcher *launcher, void *arguments, void *keywords) {
    void *picked =
        python_api.PyObject_CallFunctionObjArgs(launcher->pick, arguments, keywords, NULL);
    bool is_sound = picked == python_api.none;
    ssize_t length = picked && !is_sound ? python_api.PyTuple_Size(picked) : -1;
    if (length >= 0)
        is_sound = python_arguments_send(launcher->reader, picked, (size_t)length,
                                         &(struct cuwhy_argument_places){0});
    python_api.Py_DecRef(picked);
    return is_sound;
}

/* False if the call must end with the exception that is set. */
static bool send_arguments(const struct python_launcher *launcher, void *arguments,
                           void *keywords) {
    ssize_t length = 0;
    void *holder = find_holder(launcher, arguments, &length);
    bool is_sound =
        holder ? python_arguments_send(launcher->reader, holder, (size_t)length, &launcher->places)
               : send_picked(launcher, arguments, keywords);
    return is_sound || python_arguments_excuse(launcher->reader);
}

/* The framework may have refused or skipped the launch, and the next is another's. */
static void *end_call(void *result) {
    cuwhy_next_launch(NULL, 0, 0);
    return result;
}

/* ---- As a function ---- */

static void *call_function(void *capsule, void *arguments, void *keywords) {
    const struct python_launcher *launcher = python_api.PyCapsule_GetPointer(capsule, NULL);
    if (!send_arguments(launcher, arguments, keywords))
        return NULL;
    return end_call(python_api.PyObject_Call(launcher->launch, arguments, keywords));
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
    static struct python_method_definition method = {
        "launch", (void *)call_function, PYTHON_TAKES_TUPLE | PYTHON_TAKES_KEYWORDS, NULL};
    struct python_launcher *launcher = HEAP_NEW(struct python_launcher);
    *launcher = create(reader, places, pick, launch);
    python_api.Py_IncRef(launch);
    void *capsule = python_api.PyCapsule_New(launcher, NULL, destroy_capsule);
    if (!capsule) {
        destroy(launcher);
        return NULL;
    }
    void *function = python_api.PyCFunction_NewEx(&method, capsule, NULL);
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
