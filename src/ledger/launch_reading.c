/* Reading the arguments that the program has given to a launch. */
#include "base/numbers.h"
#include "host/peek.h"
#include "ledger/launch_parts.h"

#include <string.h>

/* An argument list has no length, so it is read fault-safely, at a system call for each argument.
 * After this many good launches of a kernel it is read directly, as the driver reads it. */
enum { CAREFUL_LAUNCHES = 8 };
enum { MOST_EXTRA_ENTRIES = 16 };

/* Nearly all arguments have one of these two sizes, which need no call. */
static inline bool read_bytes(void *to, const void *from, size_t size, bool careful) {
    if (careful || !from)
        return peek(to, from, size);
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, size);
    return true;
}

static inline bool are_equal(const void *kept, const void *given, size_t size) {
    return !(size == sizeof(uint64_t)   ? memcmp(kept, given, sizeof(uint64_t))
             : size == sizeof(uint32_t) ? memcmp(kept, given, sizeof(uint32_t))
                                        : memcmp(kept, given, size));
}

static void read_listed(struct launch *launch, void **parameters, bool careful) {
    const struct slot *slots = launch->kernel->signature.slots;
    uint32_t count = launch->kernel->signature.slot_count, read = 0;
    uint8_t *bytes = launch->bytes;
    for (; read < count; read++) {
        void *value = NULL;
        if (!read_bytes(&value, parameters + read, sizeof value, careful))
            break;
        if (!read_bytes(bytes + slots[read].offset, value, slots[read].size, careful)) {
            launch->unreadable_entry = (uint64_t)value;
            break;
        }
    }
    launch->readable_slots = read;
}

struct packed_arguments {
    const void *buffer;
    size_t size;
    bool has_size;
};

static struct packed_arguments read_extra(void **extra, bool careful) {
    struct packed_arguments packed = {0};
    void *key, *value;
    for (size_t i = 0; i < MOST_EXTRA_ENTRIES; i += 2) {
        if (!read_bytes(&key, extra + i, sizeof key, careful) || key == CU_LAUNCH_PARAM_END ||
            !read_bytes(&value, extra + i + 1, sizeof value, careful))
            break;
        if (key == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed.buffer = value;
        else if (key == CU_LAUNCH_PARAM_BUFFER_SIZE)
            packed.has_size = read_bytes(&packed.size, value, sizeof packed.size, careful);
    }
    return packed;
}

static void read_packed(struct launch *launch, void **extra, bool careful) {
    const struct signature *signature = &launch->kernel->signature;
    struct packed_arguments packed = read_extra(extra, careful);
    launch->packed = packed.has_size;
    launch->packed_size = packed.size;
    size_t size = min_u64(packed.size, signature->size);
    if (!size || !read_bytes(launch->bytes, packed.buffer, size, careful))
        return;
    while (launch->readable_slots < signature->slot_count &&
           signature->slots[launch->readable_slots].offset < size)
        launch->readable_slots++;
}

static bool needs_care(const struct kernel *kernel, const struct launch_note *note) {
    return kernel->readable_launches < CAREFUL_LAUNCHES ||
           (note->words && launch_note_argument_count(note) != kernel->signature.parameter_count);
}

void launch_read_arguments(struct launch *launch, const struct launch_request *request) {
    struct kernel *kernel = launch->kernel;
    bool careful = needs_care(kernel, &launch->note);
    if (request->parameters)
        read_listed(launch, request->parameters, careful);
    else if (request->extra)
        read_packed(launch, request->extra, careful);
    bool is_whole = launch->readable_slots == kernel->signature.slot_count;
    if (careful && is_whole)
        kernel->readable_launches++;
    if (careful || !is_whole)
        launch->valid_for_version = 0;
}

static inline uint64_t add_to_hash(uint64_t hash, const void *bytes, size_t size) {
    uint64_t word = 0;
    if (size > sizeof word)
        return hash_bytes(bytes, size, hash);
    read_bytes(&word, bytes, size, false);
    return hash_step(hash, word);
}

bool launch_hash_arguments(uint64_t *hash, const struct launch_request *request,
                           const struct kernel *kernel, const struct launch_note *note) {
    const struct signature *signature = &kernel->signature;
    if (needs_care(kernel, note))
        return false;
    if (!request->parameters && request->extra) {
        struct packed_arguments packed = read_extra(request->extra, false);
        if (packed.buffer)
            *hash = hash_bytes(packed.buffer, min_u64(packed.size, signature->size), *hash);
        return packed.buffer && packed.has_size;
    }
    uint64_t sum = *hash;
    for (uint32_t i = 0; i < signature->slot_count; i++) {
        if (!request->parameters || !request->parameters[i])
            return false;
        sum = add_to_hash(sum, request->parameters[i], signature->slots[i].size);
    }
    *hash = sum;
    return true;
}

bool launch_has_arguments_of(const struct launch *launch, const struct launch_request *request) {
    const struct signature *signature = &launch->kernel->signature;
    if (!request->parameters && request->extra) {
        struct packed_arguments packed = read_extra(request->extra, false);
        return launch->packed && packed.size == launch->packed_size &&
               are_equal(launch->bytes, packed.buffer, min_u64(packed.size, signature->size));
    }
    if (launch->packed)
        return false;
    for (uint32_t i = 0; i < signature->slot_count; i++)
        if (!are_equal(launch->bytes + signature->slots[i].offset, request->parameters[i],
                       signature->slots[i].size))
            return false;
    return true;
}
