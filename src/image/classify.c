/* Tells what an image is, how long, and what is wrong with it. */
#include "base/heap.h"
#include "base/numbers.h"
#include "base/text.h"
#include "host/peek.h"
#include "image/elf.h"
#include "image/fatbin.h"
#include "image/image.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The bytes in hand. Behind a bare pointer, `size` grows as more of them prove readable. */
struct source {
    const uint8_t *bytes;
    size_t size;
    bool can_grow;
};

static bool source_has(struct source *source, uint64_t size) {
    if (size > source->size && source->can_grow) {
        size_t wanted = min_u64(size, IMAGE_SIZE_LIMIT) - source->size;
        size_t found = wanted ? peek_readable(source->bytes + source->size, wanted) : 0;
        source->size += found;
        source->can_grow = found == wanted;
    }
    return size <= source->size;
}

static bool source_starts_with(struct source *source, const char *magic) {
    return source_has(source, strlen(magic)) && memcmp(source->bytes, magic, strlen(magic)) == 0;
}

void image_reject(struct image *image, enum image_problem problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    image->problem = problem;
    image->detail = arena_vformat(&image->arena, format, arguments);
    va_end(arguments);
}

static bool require(struct image *image, struct source *source, uint64_t size) {
    if (source_has(source, size))
        return true;
    if (source->can_grow)
        image_reject(image, IMAGE_TOO_LARGE, "its header promises %" PRIu64 " bytes", size);
    else
        image_reject(image, IMAGE_TRUNCATED,
                     "its header promises %" PRIu64 " bytes, and only %zu are there", size,
                     source->size);
    return false;
}

static struct image_part *add_only_part(struct image *image) {
    image->parts = ARENA_NEW(&image->arena, struct image_part);
    image->part_count = 1;
    *image->parts = (struct image_part){.kind = image->kind,
                                        .stored = image->bytes,
                                        .stored_size = image->size,
                                        .full_size = image->size};
    return image->parts;
}

static uint64_t end_of(uint64_t offset, uint64_t size) {
    return offset + size < offset ? UINT64_MAX : offset + size;
}

/* Behind a bare pointer, a cubin that was cut short is followed by whatever the heap holds. Its
 * section table comes last, so that is what shows the damage. */
static bool has_section_table(const struct elf_file *file) {
    struct elf_section section;
    return elf_find_section(file, ".symtab", &section) && section.header.sh_type == SHT_SYMTAB;
}

static void open_cubin(struct image *image, struct source *source) {
    Elf64_Ehdr header;
    if (!require(image, source, sizeof header))
        return;
    memcpy(&header, source->bytes, sizeof header);
    if (header.e_machine != EM_CUDA) {
        image_reject(image, IMAGE_NOT_AN_IMAGE,
                     "it is an ELF file for the host (an object, a library or a program)");
        return;
    }
    image->kind = IMAGE_CUBIN;
    if (header.e_ident[EI_CLASS] == ELFCLASS32) {
        image_reject(image, IMAGE_32_BIT, "its ELF header says ELFCLASS32");
        return;
    }
    uint64_t size = max_u64(end_of(header.e_shoff, max_u64(header.e_shnum, 1) * header.e_shentsize),
                            end_of(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize));
    /* CuPy drops a cubin's last byte, a zero, since Python puts one after any bytes object. */
    if (!source_has(source, size) && source->size + 1 == size) {
        image->bytes = memcpy(arena_allocate(&image->arena, size), source->bytes, size - 1);
        *source = (struct source){image->bytes, size, false};
    }
    if (!require(image, source, size))
        return;
    struct elf_file file;
    bool is_open = elf_open(&file, source->bytes, size);
    for (size_t i = 0; i < file.section_count; i++) {
        /* NVIDIA's own section types, such as shared memory, may have a size and no content. */
        Elf64_Shdr section = elf_section_at(&file, i).header;
        if (section.sh_type != SHT_NOBITS && section.sh_type <= SHT_LOPROC)
            size = max_u64(size, end_of(section.sh_offset, section.sh_size));
    }
    if (!is_open || !source_has(source, size) || !elf_open(&file, source->bytes, size) ||
        !has_section_table(&file)) {
        image_reject(image, IMAGE_TRUNCATED,
                     "its header promises a section table at byte %" PRIu64 ", and none is there",
                     header.e_shoff);
        return;
    }
    image->size = size;
    add_only_part(image)->target = cubin_target(image->bytes, size);
}

static void open_fatbin(struct image *image, struct source *source) {
    image->kind = IMAGE_FATBIN;
    if (!require(image, source, FATBIN_HEADER_SIZE))
        return;
    uint64_t size = fatbin_size(source->bytes);
    if (!require(image, source, size))
        return;
    image->size = size;
    fatbin_read_parts(image);
}

static size_t text_length(struct source *source) {
    for (size_t length = 0;;) {
        source_has(source, length + 4096 + length / 2);
        size_t before = length;
        length += strnlen((const char *)source->bytes + length, source->size - length);
        if (length < source->size || length == before)
            return length;
    }
}

static const char *find_or_end(const char *at, const char *end, char wanted) {
    const char *found = memchr(at, wanted, end - at);
    return found ? found : end;
}

/* Steps over space, comments and the lines that a preprocessor left. */
static const char *skip_space(const char *at, const char *end) {
    while (at < end) {
        const char *close = end - at < 2 || at[0] != '/' ? NULL
                            : at[1] == '/'               ? "\n"
                            : at[1] == '*'               ? "*/"
                                                         : NULL;
        if (close) {
            const char *found = memmem(at + 2, end - at - 2, close, strlen(close));
            at = found ? found + strlen(close) : end;
        } else if (*at == '#') {
            at = find_or_end(at, end, '\n');
        } else if (isspace((unsigned char)*at)) {
            at++;
        } else {
            break;
        }
    }
    return at;
}

static bool accept(const char **at, const char *end, const char *word) {
    const char *start = skip_space(*at, end);
    if ((size_t)(end - start) < strlen(word) || memcmp(start, word, strlen(word)) != 0)
        return false;
    *at = start + strlen(word);
    return true;
}

static unsigned read_number(const char **at, const char *end) {
    unsigned value = 0;
    for (*at = skip_space(*at, end); *at < end && isdigit((unsigned char)**at); ++*at)
        value = min_u64(value * 10 + (**at - '0'), 100000);
    return value;
}

/* Steps over the string that opens at `at`. None goes past its line. */
static const char *skip_string(const char *at, const char *end) {
    for (at++; at < end && *at != '"' && *at != '\n'; at++)
        at += *at == '\\' && at + 1 < end;
    return at + (at < end);
}

/* The number of braces that are still open at the end. Few bytes bear on it, so each kind of them
 * is searched for on its own, which is several times faster than looking at every byte. */
static long open_braces(const char *at, const char *end) {
    static const char marks[] = {'{', '}', '"', '/', '#'};
    const char *next[COUNT_OF(marks)] = {0};
    for (long depth = 0;;) {
        const char *nearest = end;
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            if (!next[i] || next[i] < at)
                next[i] = find_or_end(at, end, marks[i]);
            nearest = next[i] < nearest ? next[i] : nearest;
        }
        if (nearest == end)
            return depth;
        depth += (*nearest == '{') - (*nearest == '}');
        at = *nearest == '"' ? skip_string(nearest, end) : skip_space(nearest, end);
        at += at == nearest;
    }
}

static bool open_ptx(struct image *image) {
    const char *at = (const char *)image->bytes, *end = at + image->size;
    accept(&at, end, "\xef\xbb\xbf");
    if (!accept(&at, end, ".version"))
        return false;
    image->kind = IMAGE_PTX;
    struct image_part *part = add_only_part(image);
    part->ptx_version = read_number(&at, end) * 10;
    if (accept(&at, end, "."))
        part->ptx_version += read_number(&at, end);
    if (accept(&at, end, ".target") && (accept(&at, end, "sm_") || accept(&at, end, "compute_"))) {
        part->target.sm = read_number(&at, end);
        if (at < end && (*at == 'a' || *at == 'f'))
            part->target.suffix = *at++;
        while (accept(&at, end, ","))
            for (at = skip_space(at, end); at < end && (isalnum((unsigned char)*at) || *at == '_');)
                at++;
    }
    part->is_32_bit = accept(&at, end, ".address_size") && read_number(&at, end) == 32;
    if (part->is_32_bit)
        image_reject(image, IMAGE_32_BIT, "it declares .address_size 32");
    else if (open_braces(at, end) > 0)
        image_reject(image, IMAGE_TRUNCATED, "its text ends inside a function, after %zu bytes",
                     image->size);
    return true;
}

static bool contains(const struct image *image, const char *word) {
    return memmem(image->bytes, image->size, word, strlen(word)) != NULL;
}

static void describe_stranger(struct image *image, struct source *source) {
    const char *what = NULL;
    bool is_line = image->size && image->size < 256;
    for (size_t i = 0; is_line && i < image->size; i++)
        is_line = image->bytes[i] >= ' ' && image->bytes[i] < 0x7f;
    if (source_starts_with(source, "!<arch>\n"))
        what = "it is an archive of objects, which must be linked first";
    else if (source_starts_with(source, "BC\xc0\xde") ||
             source_starts_with(source, "\xed\x43\x4e\x7f"))
        what = "it is NVVM or LTO IR, which must be compiled or linked first";
    else if (contains(image, "__global__") || contains(image, "__device__"))
        what = "it is CUDA C source, which must be compiled first";
    else if (contains(image, ".entry"))
        what = "it looks like PTX, but does not start with .version";
    else if (!image->size)
        what = source->size ? "its first byte is zero" : "it is empty";

    if (what) {
        image_reject(image, IMAGE_NOT_AN_IMAGE, "%s", what);
    } else if (is_line) {
        image_reject(image, IMAGE_NOT_AN_IMAGE, "it is the text \"%.*s\"", (int)image->size,
                     (const char *)image->bytes);
    } else {
        struct text start = {0};
        for (size_t i = 0; i < 4 && source_has(source, i + 1); i++)
            text_format(&start, " %02x", source->bytes[i]);
        image_reject(image, IMAGE_NOT_AN_IMAGE, "it starts with the bytes%s", text_string(&start));
        text_free(&start);
    }
}

static struct image *open_source(struct source *source) {
    struct image *image = HEAP_NEW(struct image);
    image->bytes = source->bytes;
    if (source->can_grow && !source_has(source, 1)) {
        image_reject(image, IMAGE_UNREADABLE, "%s",
                     source->bytes ? "the pointer leads to no readable memory"
                                   : "the pointer is null");
    } else if (source_starts_with(source, ELFMAG)) {
        open_cubin(image, source);
    } else if (source_starts_with(source, FATBIN_MAGIC)) {
        open_fatbin(image, source);
    } else {
        image->size = text_length(source);
        if (image->size == IMAGE_SIZE_LIMIT)
            image_reject(image, IMAGE_TOO_LARGE, "its text is %zu bytes or more", image->size);
        else if (!open_ptx(image))
            describe_stranger(image, source);
    }
    if (!image->size && image->problem != IMAGE_NOT_AN_IMAGE)
        image->size = min_u64(source->size, sizeof(Elf64_Ehdr));
    return image;
}

struct image *image_open(const void *bytes, size_t size) {
    return open_source(&(struct source){size ? bytes : "", size, false});
}

struct image *image_open_pointer(const void *pointer) {
    struct fatbin_wrapper wrapper;
    if (!peek(&wrapper, pointer, sizeof wrapper) || wrapper.magic != FATBIN_WRAPPER_MAGIC)
        return open_source(&(struct source){pointer, 0, true});
    struct image *image = open_source(&(struct source){wrapper.fatbin, 0, true});
    const void *input;
    for (const void *const *next = wrapper.linked_from;
         wrapper.version == 2 && peek(&input, next, sizeof input) && input; next++) {
        struct image *opened = open_source(&(struct source){input, 0, true});
        VECTOR_PUSH(&image->inputs, opened);
        if (opened->problem)
            break;
    }
    return image;
}
