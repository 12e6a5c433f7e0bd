#include "ledger/notes.h"

#include "api/backend.h"
#include "base/heap.h"
#include "base/text.h"
#include "channel/channel.h"
#include "host/site.h"
#include "ledger/module.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_TYPES = 4096 };

static struct arena strings;
static struct value_type types[MOST_TYPES] = {[1] = {"value", 'V', 0, 1}};
static atomic_uint type_count = 2; /* 0 is none, and 1 stands for those past the limit. */
static atomic_bool has_adapter;

static _Thread_local struct {
    struct launch_note note;
    int64_t *long_words; /* On the heap, if there is no room below. */
    uint64_t *held_words;
    uint32_t held_word_count;
    int64_t words[64];
} next_launch;

uint32_t cuwhy_adapter_version(void) {
    has_adapter = true;
    return CUWHY_ADAPTER_VERSION;
}

bool notes_have_adapter(void) {
    return has_adapter;
}

void cuwhy_adapter_steps_aside(const char *framework, const char *reason, const char *fix) {
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding_place(finding, "call", site_here());
    finding_title(finding, "the adapter for %s stepped aside: %s", framework, reason);
    finding_note(finding, "CUDA calls are still checked, but findings may lack names, shapes and "
                          "lines inside kernels");
    finding_fix(finding, "%s",
                fix ? fix : "upgrade cuwhy, or use a version of the framework that it supports");
    finding_key(finding, "%s", finding->title);
    finding_send(finding);
}

void cuwhy_stale_cache(const char *title, const char *note, const char *fix) {
    struct finding *finding = finding_create(FINDING_MODULE_IMAGE, FINDING_WARNING);
    finding_place(finding, "call", site_here());
    finding_title(finding, "%s", title);
    finding_note(finding, "%s", note);
    finding_fix(finding, "%s", fix);
    finding_key(finding, "%s %s", title, fix);
    finding_send(finding);
}

uint32_t cuwhy_type(const char *name, uint32_t kind, uint32_t size) {
    LOCKED(LOCK_LEDGER);
    uint32_t number = 2;
    while (number < type_count && (types[number].kind != (char)kind || types[number].size != size ||
                                   !string_equals(types[number].name, name)))
        number++;
    if (number == MOST_TYPES) {
        number = 1;
    } else if (number == type_count) {
        types[number] = (struct value_type){arena_string(&strings, name), (char)kind, size, 1};
        type_count++;
    }
    return number;
}

const struct value_type *notes_type(uint32_t number) {
    return number && number < type_count ? &types[number] : NULL;
}

struct cuwhy_image *cuwhy_image_create(uint32_t framework, uint32_t flags) {
    LOCKED(LOCK_LEDGER);
    struct cuwhy_image *notes = ARENA_NEW(&strings, struct cuwhy_image);
    notes->framework = framework;
    notes->flags = flags;
    notes->ptx = known_ptx_create(notes);
    return notes;
}

void cuwhy_image_publish(struct cuwhy_image *image, const void *bytes, size_t size,
                         uint32_t replaces) {
    known_ptx_publish(image->ptx, bytes, size, replaces);
}

struct cuwhy_image *notes_find_image(const void *bytes, size_t size) {
    return known_ptx_owner(known_ptx_find(bytes, size));
}

bool notes_have_ptx(const struct cuwhy_image *notes) {
    return notes && known_ptx_has_texts(notes->ptx);
}

void cuwhy_image_add_ptx(struct cuwhy_image *image, const char *bytes, size_t size) {
    struct image *input = image_open(bytes, size);
    struct context *context = backend ? context_current() : NULL;
    struct ptx_texts *texts = NULL;
    if (input->kind == IMAGE_PTX)
        known_ptx_add(image->ptx, bytes, size);
    else if (input->problem == IMAGE_SOUND)
        texts = image_find_ptx(input, context ? device_profile(context->device)->reported_capability
                                              : UINT32_MAX);
    for (size_t i = 0; texts && i < texts->count; i++)
        known_ptx_add(image->ptx, texts->texts[i], texts->lengths[i]);
    if (input->kind != IMAGE_PTX && !texts)
        cuwhy_image_lacks_ptx(image, "it is linked with code that has no PTX");
    free(texts);
    image_free(input);
}

static void keep_string(const char *_Atomic *field, const char *string) {
    LOCKED(LOCK_LEDGER);
    if (!*field || !string || strcmp(*field, string) != 0)
        *field = arena_string(&strings, string);
}

void cuwhy_image_lacks_ptx(struct cuwhy_image *image, const char *reason) {
    keep_string(&image->why_no_ptx, reason);
}

void cuwhy_image_add_source(struct cuwhy_image *image, const char *source) {
    keep_string(&image->source, source);
}

void cuwhy_image_add_kernel(struct cuwhy_image *image, const char *symbol, const char *name,
                            uint32_t flags, const struct cuwhy_parameter *parameters,
                            uint32_t count) {
    static const enum parameter_kind kinds[] = {
        [CUWHY_PARAMETER_SCALAR] = PARAMETER_SCALAR,
        [CUWHY_PARAMETER_POINTER] = PARAMETER_POINTER,
        [CUWHY_PARAMETER_NUMBA_ARRAY] = PARAMETER_SHAPED_ARRAY,
        [CUWHY_PARAMETER_MEMREF] = PARAMETER_SHAPED_ARRAY,
    };
    LOCKED(LOCK_LEDGER);
    struct parameter *copies = ARENA_ARRAY(&strings, struct parameter, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct cuwhy_parameter *given = &parameters[i];
        copies[i] = (struct parameter){
            .name = arena_string(&strings, given->name),
            .kind = given->kind < COUNT_OF(kinds) ? kinds[given->kind] : PARAMETER_UNKNOWN,
            .type = notes_type(given->type),
            .slot = given->first,
            .rank = given->rank,
            .layout = (char)given->layout,
            .is_memref = given->kind == CUWHY_PARAMETER_MEMREF,
        };
    }
    struct kernel_note *note = ARENA_NEW(&strings, struct kernel_note);
    *note = (struct kernel_note){arena_string(&strings, name), flags, copies, count};
    name_map_put(&image->kernels, arena_string(&strings, symbol), strlen(symbol), note);
}

void cuwhy_image_add_constant(struct cuwhy_image *image, const char *name, int64_t value) {
    LOCKED(LOCK_LEDGER);
    VECTOR_PUSH(&image->constants, (struct constant_note){arena_string(&strings, name), value});
}

void cuwhy_image_add_variable(struct cuwhy_image *image, const char *symbol, uint32_t number,
                              const char *name, uint32_t type, const int64_t *shape,
                              uint32_t rank) {
    LOCKED(LOCK_LEDGER);
    struct variable_note *note = ARENA_NEW(&strings, struct variable_note);
    note->name = arena_string(&strings, name);
    note->type = notes_type(type);
    note->shape = shape ? arena_copy(&strings, shape, rank * sizeof *shape) : NULL;
    note->rank = rank;
    if (symbol)
        name_map_put(&image->variables, arena_string(&strings, symbol), strlen(symbol), note);
    if (number)
        map_put(&image->numbered_variables, number, note);
}

const struct kernel_note *notes_find_kernel(const struct cuwhy_image *notes, const char *symbol) {
    LOCKED(LOCK_LEDGER);
    return notes ? name_map_get(&notes->kernels, symbol, strlen(symbol)) : NULL;
}

const struct variable_note *notes_find_variable(const struct cuwhy_image *notes,
                                                const char *symbol) {
    LOCKED(LOCK_LEDGER);
    return notes ? name_map_get(&notes->variables, symbol, strlen(symbol)) : NULL;
}

const struct variable_note *notes_numbered_variable(const struct cuwhy_image *notes,
                                                    uint32_t number) {
    LOCKED(LOCK_LEDGER);
    return notes ? map_get(&notes->numbered_variables, number) : NULL;
}

void cuwhy_next_launch(const int64_t *words, uint32_t word_count, uint32_t flags) {
    if (next_launch.long_words) {
        free(next_launch.long_words);
        next_launch.long_words = NULL;
    }
    if (!words || (flags & CUWHY_GRID_BY_FORALL && !word_count))
        words = NULL;
    else if (word_count <= COUNT_OF(next_launch.words))
        words = memcpy(next_launch.words, words, word_count * sizeof *words);
    else
        words = next_launch.long_words = heap_copy(words, word_count * sizeof *words);
    next_launch.note = (struct launch_note){words, words ? word_count : 0, (uint16_t)flags, false};
}

void cuwhy_hold_buffers(const int64_t *words, uint32_t word_count) {
    free(next_launch.held_words);
    next_launch.held_words = word_count ? heap_copy(words, word_count * sizeof *words) : NULL;
    next_launch.held_word_count = word_count;
}

bool notes_find_buffer(uint64_t address, uint64_t *start, uint64_t *size) {
    const uint64_t *held = next_launch.held_words;
    for (uint32_t i = 0; i + 3 <= next_launch.held_word_count; i += 3) {
        if (address - held[i] < held[i + 1]) {
            *start = held[i];
            *size = held[i + 1];
            return true;
        }
    }
    return false;
}

void cuwhy_set_break_hook(void (*hook)(void)) {
    channel_set_break_hook(hook);
}

struct launch_note notes_take_launch(void) {
    struct launch_note note = next_launch.note;
    note.holds_buffers = next_launch.held_word_count != 0;
    next_launch.note = (struct launch_note){0};
    return note;
}
