#include "checks/outputs/types.h"

#include "base/heap.h"
#include "base/settings.h"
#include "checks/outputs/hole.h"
#include "checks/wording/launches.h"
#include "host/site.h"
#include "ledger/notes.h"

#include <inttypes.h>
#include <string.h>

static bool is_number(const struct value_type *type) {
    return type && type->kind && strchr("iufc", type->kind) && type->size > 1;
}

/* Of one real number in it. */
static uint32_t part_size(const struct value_type *type) {
    return type->size / (type->lanes ? type->lanes : 1) / (type->kind == 'c' ? 2 : 1);
}

static bool is_real(const struct value_type *type) {
    return type->kind == 'f' || type->kind == 'c';
}

static bool differ(const struct value_type *a, const struct value_type *b) {
    return is_number(a) && is_number(b) && part_size(a) > 1 && part_size(b) > 1 &&
           (is_real(a) != is_real(b) || part_size(a) != part_size(b));
}

/* The type that the last kernel to store at the address declares, if that differs; else null. */
static const struct value_type *find_other_type(uint64_t address, const struct value_type *type,
                                                struct array_user *writer) {
    if (!recent_find_writer(address, NULL, writer))
        return NULL;
    const struct parameter *parameter = recent_parameter(writer);
    return parameter && parameter->kind == PARAMETER_POINTER && differ(parameter->type, type) &&
                   !writer->launch->arguments_wrong
               ? parameter->type
               : NULL;
}

static void note_writer(struct finding *finding, const struct array_user *writer) {
    const char *store = recent_place(finding, "write", writer, writer->store);
    const struct parameter *parameter = recent_parameter(writer);
    finding_note(finding, "%s, launched at %s, writes it through %s%s%s",
                 writer->launch->kernel->name,
                 finding_place(finding, "writer", writer->launch->site), parameter->name,
                 store ? " at " : "", store ? store : "");
    finding_note(finding, "the bytes are taken as they are, and nothing converts the values");
}

void cuwhy_fetched_as(uint64_t address, uint64_t size, uint32_t type_number) {
    PINNED;
    const struct value_type *type = notes_type(type_number);
    struct array_user writer = {0};
    const struct value_type *written =
        is_number(type) ? find_other_type(address, type, &writer) : NULL;
    if (written) {
        struct hole hole = {0};
        uint64_t count = size / type->size;
        bool has_same_count = written->size < type->size && hole_is_tracked(address) &&
                              hole_measure(&hole, hole_row(address, size)) &&
                              hole.written == count * written->size;
        struct finding *finding =
            finding_create(FINDING_INVALID_COPY, has_same_count ? FINDING_WARNING : FINDING_HINT);
        finding_place(finding, "copy", site_in_python());
        finding_title(finding, "this line copies what %s wrote as %s into an array of %s",
                      writer.launch->kernel->name, written->name, type->name);
        note_writer(finding, &writer);
        if (has_same_count)
            finding_note(finding, "its %" PRIu64 " values fill %" PRIu64 " of the array's %s",
                         count, hole.written, wording_bytes(finding, size));
        finding_fix(finding, "make the host array of the kernel's type, %s, and convert afterwards",
                    written->name);
        finding_key(finding, "%d", finding->severity);
        finding_send(finding);
        hole_free(&hole);
    }
    recent_release(&writer);
}

/* ---- From one kernel to another ---- */

static void check_writer(struct launch *launch, CUfunction function, uint32_t index,
                         const struct parameter *parameter) {
    struct array_user reader = {0}, writer = {0};
    const struct value_type *written =
        find_other_type(launch_slot_value(launch, parameter->slot), parameter->type, &writer);
    if (written && recent_describe(launch, function, index, &reader) && reader.load &&
        !reader.store) {
        struct finding *finding = launches_begin(launch, FINDING_KERNEL_ARGUMENTS, FINDING_HINT);
        finding_title(finding, "%s reads %s as %s, but %s wrote it as %s", launch->kernel->name,
                      parameter->name, parameter->type->name, writer.launch->kernel->name,
                      written->name);
        note_writer(finding, &writer);
        finding_fix(finding, "declare the array with one type in both kernels");
        finding_key(finding, "type of %s", parameter->name);
        finding_send(finding);
    }
    recent_release(&reader);
    recent_release(&writer);
}

/* ---- Fills ---- */

/* Under LOCK_LEDGER: the latest fills with a small number, until a launch is given their memory. */
static struct byte_fill {
    uint64_t address, size;
    const struct site *site;
    const char *call;
    uint8_t byte;
} fills[8];
static atomic_size_t fill_count;

void types_note_fill(struct call *call, const struct copy *fill, uint8_t byte) {
    /* Larger ones are well known ways to a large number, a NaN or a poison. */
    enum { LARGEST_SUSPECT = 0x3e };
    if (!byte || byte > LARGEST_SUSPECT || fill->width < sizeof(uint64_t) / 2)
        return;
    struct byte_fill entry = {fill->to.address, fill->width, call_site(call), wording_call(call),
                              byte};
    LOCKED(LOCK_LEDGER);
    fills[fill_count++ % COUNT_OF(fills)] = entry;
}

static const char *value_of_bytes(struct finding *finding, const struct value_type *type,
                                  uint8_t byte) {
    union {
        uint64_t whole;
        float single;
        double real;
    } value;
    memset(&value, byte, sizeof value);
    uint32_t size = part_size(type);
    if (is_real(type) && size >= sizeof(float))
        return arena_format(&finding->arena, "%g",
                            size == sizeof(float) ? value.single : value.real);
    if (type->kind == 'i')
        return arena_format(&finding->arena, "%" PRId64, (int64_t)value.whole >> (64 - 8 * size));
    return arena_format(&finding->arena, is_real(type) ? "the bits 0x%" PRIx64 : "%" PRIu64,
                        value.whole >> (64 - 8 * size));
}

void types_check_fill_value(const char *call, int value) {
    uint8_t byte = (uint8_t)value;
    bool repeats = (uint32_t)value == byte * 0x01010101u || (uint32_t)value == byte * 0x0101u;
    if ((value >= INT8_MIN && value <= UINT8_MAX) || repeats ||
        !(settings_get()->checks & CHECK_API))
        return;
    const struct site *site = site_here();
    if (site_is_installed_caller(site))
        return;
    struct finding *finding = finding_create(FINDING_INVALID_COPY, FINDING_WARNING);
    finding_place(finding, "fill", site);
    finding_title(finding, "%s is given %d, but repeats only its lowest byte, 0x%02x", call, value,
                  byte);
    static const struct value_type integer = {"int", 'i', 4, 1}, single = {"float", 'f', 4, 1};
    finding_note(finding, "each int then holds %s, and each float %s",
                 value_of_bytes(finding, &integer, byte), value_of_bytes(finding, &single, byte));
    finding_fix(finding, "to set each element to a value, use a kernel or copy from the host");
    finding_key(finding, "byte");
    finding_send(finding);
}

static struct byte_fill take_fill(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    for (struct byte_fill *each = fills; each < fills + COUNT_OF(fills); each++)
        if (address - each->address < each->size) {
            struct byte_fill found = *each;
            each->size = 0;
            return found;
        }
    return (struct byte_fill){0};
}

static void check_fill(struct launch *launch, CUfunction function, uint32_t index,
                       const struct parameter *parameter) {
    uint64_t address = launch_slot_value(launch, parameter->slot);
    struct byte_fill fill = take_fill(address);
    struct array_user reader = {0};
    uint8_t held[2];
    if (fill.size && part_size(parameter->type) > 1 &&
        part_size(parameter->type) <= sizeof(uint64_t) &&
        recent_describe(launch, function, index, &reader) && reader.load &&
        backend->read_memory(launch->context, held, address, sizeof held) && held[0] == fill.byte &&
        held[1] == fill.byte) {
        struct finding *finding = finding_create(FINDING_INVALID_COPY, FINDING_HINT);
        finding_place(finding, "fill", fill.site);
        finding_title(finding, "%s sets each byte to %u, so each %s of %s is %s", fill.call,
                      fill.byte, parameter->type->name, parameter->name,
                      value_of_bytes(finding, parameter->type, fill.byte));
        finding_note(finding, "%s, launched at %s, reads it so", launch->kernel->name,
                     finding_place(finding, "launch", launch->site));
        finding_fix(finding, "to set each element to %u, use a kernel or copy from the host",
                    fill.byte);
        finding_send(finding);
    }
    recent_release(&reader);
}

void types_check_launch(struct launch *launch, CUfunction function) {
    /* With the runtime API it takes a cast to pass another type, and an adapter knows its arrays'.
     */
    bool checks_writers =
        !launch->from_runtime && !atomic_exchange(&launch->kernel->has_checked_types, true);
    for (uint32_t i = 0; (checks_writers || fill_count) && i < launch->pointers.count; i++) {
        const struct parameter *parameter =
            launch_parameter_at(launch, launch->pointers.items[i].offset);
        if (!parameter || parameter->kind != PARAMETER_POINTER || !is_number(parameter->type))
            continue;
        if (checks_writers && !launch_argument(launch, parameter).type)
            check_writer(launch, function, i, parameter);
        if (fill_count)
            check_fill(launch, function, i, parameter);
    }
}
