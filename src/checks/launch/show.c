#include "checks/launch/show.h"

#include "base/npy.h"
#include "base/settings.h"
#include "base/text.h"
#include "channel/channel.h"
#include "checks/wording/launches.h"
#include "image/source.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { EDGE_ITEMS = 4 };

static const struct value_type byte_type = {"byte", 'u', 1, 1};

/* An array argument, copied to the host in C order. */
struct snapshot {
    const char *name;
    const struct value_type *type;
    const int64_t *shape;
    uint32_t rank;
    uint64_t count;
    uint8_t *items;
};

/* A bare pointer is shown from where it points to the end of its allocation. */
static struct argument view_of(struct arena *arena, const struct launch *launch,
                               const struct parameter *parameter,
                               const struct kernel_pointer *pointer) {
    struct argument view = launch_argument(launch, parameter);
    if (view.kind == CUWHY_ARGUMENT_ARRAY && view.type && view.type->size)
        return view;
    if (view.kind != CUWHY_ARGUMENT_BUFFER || !view.type)
        view.type = parameter->kind == PARAMETER_POINTER ? parameter->type : NULL;
    if (!view.type || !view.type->size)
        view.type = &byte_type;
    memcpy(&view.data, launch->bytes + pointer->offset, sizeof view.data);
    view.start = view.data;
    view.size = pointer->base + pointer->size - view.data;
    int64_t size = view.type->size, lanes = view.type->lanes;
    int64_t layout[] = {(int64_t)view.size / size, lanes, size, size / lanes};
    view.shape = arena_copy(arena, layout, sizeof layout);
    view.strides = view.shape + 2;
    view.rank = lanes > 1 ? 2 : 1;
    if (lanes > 1) {
        struct value_type lane = {view.type->name, view.type->kind, size / lanes, 1};
        view.type = arena_copy(arena, &lane, sizeof lane);
    }
    return view;
}

/* The items in C order, to free(); null if they cannot be read. */
static uint8_t *gather(const struct argument *view) {
    uint64_t count = argument_element_count(view), size = view->type->size;
    uint8_t *span = malloc(view->size + 1);
    if (!span || (view->size && !backend->read_memory(NULL, span, view->start, view->size))) {
        free(span);
        return NULL;
    }
    if (argument_is_contiguous(view, 'C'))
        return span;
    uint8_t *items = calloc(count, size);
    for (uint64_t i = 0; items && i < count; i++) {
        uint64_t offset = view->data - view->start, rest = i;
        for (uint32_t axis = view->rank; axis--; rest /= (uint64_t)view->shape[axis])
            offset += rest % (uint64_t)view->shape[axis] * (uint64_t)view->strides[axis];
        memcpy(items + i * size, span + offset, size);
    }
    free(span);
    return items;
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* A long double holds every 64-bit integer exactly. */
static long double number_at(const uint8_t *bytes, char kind, uint32_t size) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {0};
    memcpy(&value, bytes, size);
    if (kind == 'f' || kind == 'c')
        return size == 2 ? from_half((uint16_t)value.bits) : size == 4 ? value.narrow : value.wide;
    unsigned unused = 64 - 8 * size;
    return kind == 'i' ? (long double)((int64_t)(value.bits << unused) >> unused) : value.bits;
}

static void add_number(struct text *out, long double number, char kind) {
    text_format(out, kind == 'f' || kind == 'c' ? "%Lg" : "%.0Lf", number);
}

static void add_values(struct text *out, const struct snapshot *array) {
    char kind = array->type->kind;
    uint32_t size = array->type->size, part = kind == 'c' ? size / 2 : size;
    if (!strchr("biufc", kind) || part > sizeof(uint64_t))
        return;
    long double lowest = INFINITY, highest = -INFINITY;
    uint64_t nans = 0;
    text_add(out, " = [");
    for (uint64_t i = 0; i < array->count; i++) {
        long double value = number_at(array->items + i * size, kind, part);
        long double imaginary =
            kind == 'c' ? number_at(array->items + i * size + part, kind, part) : 0;
        nans += isnan(value) || isnan(imaginary);
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
        if (i < EDGE_ITEMS || i + EDGE_ITEMS >= array->count) {
            text_add(out, i ? ", " : "");
            add_number(out, value, kind);
            if (kind == 'c')
                text_format(out, "%+Lgj", imaginary);
        } else if (i == EDGE_ITEMS) {
            text_add(out, ", ...");
        }
    }
    text_add(out, "]");
    if (lowest <= highest && kind != 'c') {
        text_add(out, ", min ");
        add_number(out, lowest, kind);
        text_add(out, ", max ");
        add_number(out, highest, kind);
    }
    if (kind == 'f' || kind == 'c')
        text_format(out, ", %" PRIu64 " NaN%s", nans, wording_plural(nans));
}

static void add_file_name(struct text *path, const char *name) {
    for (; *name; name++)
        text_add_bytes(path, source_is_word(*name) ? name : "_", 1);
}

static void dump(const struct launch *launch, const struct snapshot *array, const char *moment) {
    struct text path = {0};
    text_format(&path, "%s/%d-%04" PRIu64 "-", settings_get()->dump, getpid(),
                launch->shown_number);
    add_file_name(&path, launch->kernel->name);
    text_add(&path, "-");
    add_file_name(&path, array->name);
    text_format(&path, "-%s", moment);
    /* Process ids repeat, in containers and across hosts. */
    bool is_written = false;
    errno = EEXIST;
    for (size_t stem = path.length, copy = 1; !is_written && errno == EEXIST; copy++) {
        path.length = stem;
        if (copy > 1)
            text_format(&path, "-%zu", copy);
        text_add(&path, ".npy");
        is_written = npy_write(text_string(&path), array->type->kind, array->type->size,
                               array->shape, array->rank, array->items);
    }
    if (!is_written) {
        struct text line = {0};
        text_format(&line, "cannot write %s: %s", text_string(&path), strerror(errno));
        channel_send_failure(text_string(&line));
        text_free(&line);
    }
    text_free(&path);
}

static void show_array(struct text *out, const struct launch *launch,
                       const struct kernel_pointer *pointer, const char *moment) {
    const struct parameter *parameter = launch_parameter_at(launch, pointer->offset);
    if (!parameter)
        return;
    struct arena arena = {0};
    const struct slot *slot = &launch->kernel->signature.slots[parameter->slot];
    struct argument view = view_of(&arena, launch, parameter, pointer);
    struct snapshot array = {parameter->name,
                             view.type,
                             view.shape,
                             view.rank,
                             argument_element_count(&view),
                             pointer->freed ? NULL : gather(&view)};
    if (slot->size > sizeof(void *))
        array.name = arena_format(&arena, "%s+%u", array.name, pointer->offset - slot->offset);
    text_format(out, "\n  %s: %s[", array.name, array.type->name);
    for (uint32_t axis = 0; axis < array.rank; axis++)
        text_format(out, "%s%" PRId64, axis ? ", " : "", array.shape[axis]);
    text_add(out, array.items ? "]" : "] cannot be read");
    if (array.items)
        add_values(out, &array);
    if (array.items && settings_get()->dump)
        dump(launch, &array, moment);
    free(array.items);
    arena_free(&arena);
}

void show_arguments(struct launch *launch, enum show_moment when) {
    static atomic_uint_fast64_t shown_launches;
    const char *moment = when == SHOW_BEFORE ? "before" : "after";
    if (when == SHOW_BEFORE)
        launch->shown_number = ++shown_launches;
    struct text out = {0};
    text_format(&out, "%s %s", moment, launch->kernel->name);
    /* Wrong arguments may describe arrays of any size. */
    for (size_t i = 0; i < launch->pointers.count && !launch->arguments_wrong; i++)
        show_array(&out, launch, &launch->pointers.items[i], moment);
    if (settings_get()->show)
        channel_send_line(text_string(&out), launch->site);
    text_free(&out);
}
