#include "libraries/binding.h"

#include "base/heap.h"
#include "libraries/entry.h"

#include <string.h>

const uint64_t library_absent;

enum { NOWHERE = UINT8_MAX };

/* "const int64_t *m, *n; const POINTER *A" */
static uint8_t *find_places(const struct library_signature *signature, const char *fields,
                            size_t count) {
    uint8_t *places = memset(heap_allocate(count), NOWHERE, count);
    for (size_t field = 0; field < count; field++) {
        fields = strchr(fields, '*') + 1;
        size_t length = strcspn(fields, ",; ");
        for (uint32_t i = 0; i < signature->count; i++)
            if (!strncmp(signature->names[i], fields, length) && !signature->names[i][length])
                places[field] = (uint8_t)i;
    }
    return places;
}

void library_bind(const struct library_call *call, const char *fields, void *binding, size_t size) {
    struct library_entry *entry = (struct library_entry *)call->entry;
    size_t count = size / sizeof(void *);
    const uint8_t *places = entry->places;
    if (!places) {
        uint8_t *found = find_places(entry->signature, fields, count);
        if (atomic_compare_exchange_strong(&entry->places, &places, found))
            places = found;
        else
            free(found);
    }
    for (size_t i = 0; i < count; i++) {
        const void *argument = places[i] == NOWHERE ? &library_absent : &call->words[places[i]];
        memcpy((char *)binding + i * sizeof argument, (const void *)&argument, sizeof argument);
    }
}
