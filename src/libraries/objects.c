/* The libraries' handles and descriptors. A destroyed one stays until enough others have been. */
#include "api/backend.h"
#include "base/heap.h"
#include "checks/library/operands.h"
#include "libraries/library.h"

#include <inttypes.h>
#include <string.h>

struct library_object {
    const struct library_kind *kind;
    uint64_t handle;
    const struct site *created_at, *destroyed_at;
    _Alignas(16) unsigned char record[];
};

static struct map objects; /* Under LOCK_LEDGER. */

static uint64_t key_of(uint64_t handle, const struct library_kind *kind) {
    return kind->is_small ? hash_step((uintptr_t)kind, (uint32_t)handle) : handle;
}

static struct library_object *object_of(uint64_t handle, const struct library_kind *kind) {
    LOCKED(LOCK_LEDGER);
    return map_get(&objects, key_of(handle, kind));
}

/* Another thread may still be looking at it, so it is freed much later. Needs LOCK_LEDGER. */
static void retire(struct library_object *object) {
    static struct library_object *retired[1024];
    static size_t count;
    struct library_object **slot = &retired[count++ % COUNT_OF(retired)], *old = *slot;
    *slot = object;
    if (!old)
        return;
    if (map_get(&objects, key_of(old->handle, old->kind)) == old)
        map_remove(&objects, key_of(old->handle, old->kind));
    free(old);
}

static struct library_object *make(struct library_call *call, const struct library_kind *kind) {
    struct library_object *object = heap_allocate(sizeof *object + kind->size);
    object->kind = kind;
    object->created_at =
        kind->is_handle || backend->is_virtual ? library_work_site(&call->work) : NULL;
    return object;
}

static void *add(struct library_object *object, uint64_t handle) {
    object->handle = handle;
    LOCKED(LOCK_LEDGER);
    struct library_object *old = map_remove(&objects, key_of(handle, object->kind));
    if (old && !old->destroyed_at)
        retire(old);
    map_put(&objects, key_of(handle, object->kind), object);
    return object->record;
}

void *library_adopt(struct library_call *call, uint64_t handle, const struct library_kind *kind) {
    return call->is_stopped ? NULL : add(make(call, kind), handle);
}

void *library_create(struct library_call *call, const POINTER *argument,
                     const struct library_kind *kind) {
    static atomic_uint last_number;
    size_t size = kind->is_small ? sizeof(int) : sizeof(void *);
    if (!library_require_host(call, argument, size))
        return NULL;
    struct library_object *object = make(call, kind);
    uint64_t handle = 0;
    if (backend->is_virtual) {
        handle = kind->is_small ? ++last_number : (uintptr_t)object;
        memcpy((void *)*argument, &handle, size);
    }
    memcpy(&handle, (const void *)*argument, size);
    return add(object, handle);
}

void library_forget(uint64_t handle, const struct library_kind *kind) {
    LOCKED(LOCK_LEDGER);
    struct library_object *object = map_remove(&objects, key_of(handle, kind));
    if (object && !object->destroyed_at)
        retire(object);
}

void *library_record(uint64_t handle, const struct library_kind *kind) {
    struct library_object *object = object_of(handle, kind);
    return object && object->kind == kind && !object->destroyed_at ? object->record : NULL;
}

static void word_destroyed(struct library_call *call, const char *name,
                           const struct library_object *object) {
    struct finding *finding =
        library_refuse(call, object->kind->status,
                       "is given a %s for %s that was already destroyed", object->kind->name, name);
    finding->kind = FINDING_USE_AFTER_FREE;
    finding_note(finding, "it was made at %s, and destroyed at %s",
                 finding_place(finding, "allocation", object->created_at),
                 finding_place(finding, "free", object->destroyed_at));
    finding_fix(finding, "destroy it once, after its last use");
    /* The real library may crash on it, or may go on. */
    if (!backend->is_virtual) {
        call->work.cause = cause_of(finding);
        call->refusal = NULL;
        finding_send(finding);
    }
}

/* Whether the value is what is left of a live object's handle that went through an int. */
static bool is_truncated(uint64_t value, const struct library_kind *kind) {
    LOCKED(LOCK_LEDGER);
    for (size_t i = 0; i < objects.capacity; i++) {
        const struct library_object *object = objects.slots[i].value;
        if (object && object->kind == kind && !object->destroyed_at &&
            (value == (uint32_t)object->handle || value == (uint64_t)(int32_t)object->handle))
            return true;
    }
    return false;
}

void *library_find(struct library_call *call, const void *argument,
                   const struct library_kind *kind) {
    uint64_t handle = *(const uint64_t *)argument;
    struct library_object *object = call->is_stopped ? NULL : object_of(handle, kind);
    if (object && object->kind == kind && !object->destroyed_at)
        return object->record;
    if (!backend->is_virtual && handle && !(object && object->kind == kind))
        call->is_stopped = true;
    if (call->is_stopped)
        return NULL;
    const char *name = library_name_of(call, argument);
    if (object && object->kind == kind) {
        word_destroyed(call, name, object);
        return NULL;
    }
    struct finding *finding =
        object ? library_refuse(call, kind->status, "is given a %s for %s, and needs a %s",
                                object->kind->name, name, kind->name)
               : library_refuse(call, kind->status, "is given %#" PRIx64 " for %s, which is no %s",
                                handle, name, kind->name);
    finding_fix(finding, "make %s with %s first, and check that this succeeded", name, kind->maker);
    if (!object && handle && is_truncated(handle, kind)) {
        finding_note(finding, "that is the low 32 bits of a %s", kind->name);
        finding_fix(finding, "keep %s in a pointer all the way; with ctypes, pass it as c_void_p",
                    name);
    }
    return NULL;
}

/* ---- Ready-made rows ---- */

void library_apply_create(struct library_call *call) {
    library_create(call, call->words, call->row->kind);
}

/* On a card, a descriptor's address may come back from a call that has no row. */
void library_destroy(struct library_call *call, const struct library_kind *kind) {
    struct library_object *object = object_of(call->words[0], kind);
    if (!object || (!backend->is_virtual && (!kind->is_handle || kind->is_small))) {
        library_forget(call->words[0], kind);
        return;
    }
    const struct site *site = library_work_site(&call->work);
    LOCKED(LOCK_LEDGER);
    if (!object->destroyed_at) {
        object->destroyed_at = site;
        retire(object);
    }
}

void library_apply_destroy(struct library_call *call) {
    library_destroy(call, call->row->kind);
}

void library_apply_set_stream(struct library_call *call) {
    struct library_handle *handle = call->object;
    handle->stream = (CUstream)call->words[1];
    handle->has_stream = true;
}

void library_apply_get_stream(struct library_call *call) {
    const struct library_handle *handle = call->object;
    library_answer(call, &call->words[1], (const void *)&handle->stream, sizeof(CUstream));
}

void library_apply_set(struct library_call *call) {
    *(int *)((char *)call->object + call->row->constant) = (int)call->words[1];
}

void library_apply_get(struct library_call *call) {
    library_answer(call, &call->words[1], (char *)call->object + call->row->constant, sizeof(int));
}

void library_describe_two_choices(struct library_call *call) {
    library_require_range(call, (const int64_t *)&call->words[1], 0, 1);
}
