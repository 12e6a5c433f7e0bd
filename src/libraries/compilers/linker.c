/* nvJitLink's links. The PTX for a result is that of its inputs, and for those that are LTO code,
 * what a second link of them gives. */
#include "api/backend.h"
#include "base/heap.h"
#include "base/mapped_file.h"
#include "host/lock.h"
#include "host/peek.h"
#include "host/site.h"
#include "image/fatbin.h"
#include "ledger/notes.h"
#include "libraries/compilers/compilers.h"

#include <string.h>

SIGNATURE(create, POINTER handle; OPTION numOptions; POINTER options);
SIGNATURE(handle, POINTER handle);
SIGNATURE(data, POINTER handle; OPTION inputType; POINTER data; WIDE size; POINTER name);
SIGNATURE(file, POINTER handle; OPTION inputType; POINTER fileName);
SIGNATURE(get, POINTER handle, code);

enum { INPUT_LTO = 3, INPUT_FATBIN, INPUT_ANY = 10 };

struct lto_input {
    int type;
    const void *bytes;
    size_t size;
    const struct lto_code *known; /* Or null. */
};

struct link {
    struct arena arena;
    enum compiler_client client;
    VECTOR(const char *) options;
    unsigned sm;
    bool optimizes;
    VECTOR(const char *) texts;
    VECTOR(struct lto_input) lto_inputs;
    const char *why_no_ptx;
    struct text sources; /* All that are known, for the names of kernels' parameters. */
};

static struct map links; /* By handle, under LOCK_LEDGER. */

/* Null unless its PTX is wanted. */
static struct link *link_of(uint64_t handle) {
    LOCKED(LOCK_LEDGER);
    return map_get(&links, handle);
}

static int forward(struct library_call *call, bool has_log) {
    int status = (int)(call->result = library_forward(call));
    struct text log = {0};
    if (status && has_log)
        compiler_read(call, "nvJitLinkGetErrorLog", (void *)call->words[0], &log);
    if (status)
        compiler_report_failure(call, text_string(&log), NULL);
    text_free(&log);
    return status;
}

static uint64_t create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    int status = forward(call, false);
    enum compiler_client client = compiler_client_at(library_work_site(&call->work));
    if (status || !(client == CLIENT_USER || (client == CLIENT_LIBRARY && backend->is_virtual)))
        return status;
    struct link *link = HEAP_NEW(struct link);
    link->client = client;
    for (int64_t i = 0; i < given->numOptions; i++) {
        const char *option = arena_string(&link->arena, ((const char *const *)given->options)[i]);
        if (string_starts_with(option, "-arch"))
            link->sm = strtoul(option + strcspn(option, "0123456789"), NULL, 10);
        link->optimizes |= string_equals(option, "-lto");
        if (!string_equals(option, "-ptx"))
            VECTOR_PUSH(&link->options, option);
    }
    VECTOR_PUSH(&link->options, "-ptx");
    uint64_t handle = *(const uint64_t *)given->handle;
    LOCKED(LOCK_LEDGER);
    map_put(&links, handle, link);
    return status;
}

static uint64_t destroy(struct library_call *call) {
    uint64_t handle = 0;
    peek(&handle, (const void *)call->words[0], sizeof handle);
    lock_take(LOCK_LEDGER);
    struct link *link = map_remove(&links, handle);
    lock_release(LOCK_LEDGER);
    if (link) {
        VECTOR_FREE(&link->options);
        VECTOR_FREE(&link->texts);
        VECTOR_FREE(&link->lto_inputs);
        text_free(&link->sources);
        arena_free(&link->arena);
        free(link);
    }
    return library_forward(call);
}

/* ---- Inputs ---- */

static void add_lto(struct link *link, int type, const void *bytes, size_t size) {
    const struct lto_code *known = compiler_find_lto(bytes, size);
    VECTOR_PUSH(&link->lto_inputs,
                (struct lto_input){type, arena_copy(&link->arena, bytes, size), size, known});
    if (known)
        text_format(&link->sources, "%s\n", known->sources->items[0].text);
}

static bool holds_lto(const struct image *image) {
    for (size_t i = 0; i < image->part_count; i++)
        if (image->parts[i].kind == IMAGE_LTO_IR)
            return true;
    return image->kind == IMAGE_LTO_IR;
}

static void add_image(struct link *link, struct image *image, const char *name) {
    if (link->optimizes && holds_lto(image)) {
        add_lto(link, image->kind == IMAGE_FATBIN ? INPUT_FATBIN : INPUT_LTO, image->bytes,
                image->size);
        return;
    }
    const struct cuwhy_image *notes = notes_find_image(image->bytes, image->size);
    struct ptx_texts *texts = known_ptx_texts(notes ? notes->ptx : NULL);
    if (!texts && !(texts = image_find_ptx(image, link->sm)))
        link->why_no_ptx =
            arena_format(&link->arena, "it is linked with %s, which has no PTX", name);
    for (size_t i = 0; texts && i < texts->count; i++)
        VECTOR_PUSH(&link->texts, arena_string(&link->arena, texts->texts[i]));
    if (notes && notes->source)
        text_format(&link->sources, "%s\n", notes->source);
    free(texts);
}

static void add_input(struct link *link, int64_t type, const char *bytes, size_t size,
                      const char *name) {
    /* The device runtime's library serves launches from kernels, and no PTX depends on it else. */
    if (string_ends_with(name, "libcudadevrt.a"))
        return;
    struct image *image = image_open(bytes, size);
    if (type == INPUT_LTO || (type == INPUT_ANY && compiler_find_lto(bytes, size))) {
        add_lto(link, INPUT_LTO, bytes, size);
    } else if (image->problem == IMAGE_SOUND) {
        add_image(link, image, name);
    } else {
        for (const char *end = bytes + size; (size = fatbin_find(&bytes, end)); bytes += size) {
            image_free(image);
            if ((image = image_open(bytes, size))->problem == IMAGE_SOUND)
                add_image(link, image, name);
        }
    }
    image_free(image);
}

static uint64_t add_data(struct library_call *call) {
    const struct data_arguments *given = library_arguments(call);
    struct link *link = link_of(given->handle);
    int status = forward(call, given->handle);
    const char *name = (const char *)given->name;
    if (!status && link)
        add_input(link, given->inputType, (const char *)given->data, given->size,
                  name && *name ? name : "an input");
    return status;
}

static uint64_t add_file(struct library_call *call) {
    const struct file_arguments *given = library_arguments(call);
    struct link *link = link_of(given->handle);
    const char *path = (const char *)given->fileName;
    struct mapped_file file;
    int status = forward(call, given->handle);
    if (!status && link && mapped_file_open(&file, path)) {
        add_input(link, given->inputType, (const char *)file.bytes, file.size, path);
        mapped_file_close(&file);
    }
    return status;
}

static uint64_t complete(struct library_call *call) {
    return forward(call, call->words[0]);
}

/* ---- Results ---- */

static bool link_to_ptx(const struct library_call *call, const struct link *link, bool with_lines,
                        struct text *ptx) {
    int (*make)(void **, uint32_t, const char **) = library_original(call, "nvJitLinkCreate");
    int (*add)(void *, int, const void *, size_t, const char *) =
        library_original(call, "nvJitLinkAddData");
    int (*run)(void *) = library_original(call, "nvJitLinkComplete");
    int (*end)(void **) = library_original(call, "nvJitLinkDestroy");
    void *second;
    if (make(&second, link->options.count, link->options.items))
        return false;
    int status = 0;
    for (size_t i = 0; i < link->lto_inputs.count && !status; i++) {
        const struct lto_input *input = &link->lto_inputs.items[i];
        const struct text *lined = with_lines && input->known ? &input->known->with_lines : NULL;
        status = add(second, input->type, lined ? lined->bytes : input->bytes,
                     lined ? lined->length : input->size, "input");
    }
    bool is_made =
        !status && !run(second) && compiler_read(call, "nvJitLinkGetLinkedPtx", second, ptx);
    end(&second);
    return is_made;
}

static bool has_uniquely_named_kernel(const char *ptx) {
    static const char mark[] = COMPILER_UNIQUE_MARK;
    for (const char *entry = ptx; (entry = strstr(entry, ".entry ")); entry++)
        if (memmem(entry, strcspn(entry, "(\n"), mark, strlen(mark)))
            return true;
    return false;
}

static void add_lto_ptx(const struct library_call *call, struct link *link) {
    struct text ptx = {0};
    compiled_sources sources = {0};
    if (link_to_ptx(call, link, true, &ptx) && !has_uniquely_named_kernel(ptx.bytes)) {
        for (size_t i = 0; i < link->lto_inputs.count; i++) {
            const struct lto_code *known = link->lto_inputs.items[i].known;
            for (size_t j = 0; known && j < known->sources->count; j++)
                VECTOR_PUSH(&sources, known->sources->items[j]);
        }
        sources_place_ptx(&sources, &ptx);
    } else if (!link_to_ptx(call, link, false, &ptx)) {
        link->why_no_ptx = "nvJitLink makes no PTX of its LTO code";
    }
    VECTOR_PUSH(&link->texts, arena_string(&link->arena, text_string(&ptx)));
    link->lto_inputs.count = 0;
    VECTOR_FREE(&sources);
    text_free(&ptx);
}

static uint64_t get_code(struct library_call *call) {
    struct link *link = link_of(call->words[0]);
    int status = (int)library_forward(call);
    struct text code = {0};
    if (status || !link || !compiler_read(call, call->work.name, (void *)call->words[0], &code))
        return status;
    if (link->lto_inputs.count)
        add_lto_ptx(call, link);
    struct cuwhy_image *notes =
        cuwhy_image_create(site_framework(library_work_site(&call->work)),
                           link->client == CLIENT_USER ? 0 : CUWHY_FRAMEWORK_CODE);
    cuwhy_image_lacks_ptx(notes, link->why_no_ptx);
    cuwhy_image_add_source(notes, link->sources.bytes);
    for (size_t i = 0; !link->why_no_ptx && i < link->texts.count; i++)
        cuwhy_image_add_ptx(notes, link->texts.items[i], strlen(link->texts.items[i]));
    cuwhy_image_publish(notes, code.bytes, code.length, true);
    text_free(&code);
    return status;
}

static const struct library_row rows[] = {
    {"nvJitLinkCreate", NULL, create_signature, .wrap = create},
    {"nvJitLinkDestroy", NULL, handle_signature, .wrap = destroy},
    {"nvJitLinkAddData", NULL, data_signature, .wrap = add_data},
    {"nvJitLinkAddFile", NULL, file_signature, .wrap = add_file},
    {"nvJitLinkComplete", NULL, handle_signature, .wrap = complete},
    {"nvJitLinkGetLinked{Cubin,Ptx}", NULL, get_signature, .wrap = get_code},
    {0},
};

const struct library nvjitlink_library = {
    .name = "nvJitLink",
    .file = "libnvJitLink",
    .tables = (const struct library_row *const[]){rows, NULL},
    .statuses = (const struct library_status[]){{1, "NVJITLINK_ERROR_UNRECOGNIZED_OPTION"},
                                                {2, "NVJITLINK_ERROR_MISSING_ARCH"},
                                                {3, "NVJITLINK_ERROR_INVALID_INPUT"},
                                                {4, "NVJITLINK_ERROR_PTX_COMPILE"},
                                                {5, "NVJITLINK_ERROR_NVVM_COMPILE"},
                                                {6, "NVJITLINK_ERROR_INTERNAL"},
                                                {8, "NVJITLINK_ERROR_UNRECOGNIZED_INPUT"},
                                                {9, "NVJITLINK_ERROR_FINALIZE"},
                                                {10, "NVJITLINK_ERROR_NULL_INPUT"},
                                                {11, "NVJITLINK_ERROR_INCOMPATIBLE_OPTIONS"},
                                                {12, "NVJITLINK_ERROR_INCORRECT_INPUT_TYPE"},
                                                {13, "NVJITLINK_ERROR_ARCH_MISMATCH"},
                                                {14, "NVJITLINK_ERROR_OUTDATED_LIBRARY"},
                                                {15, "NVJITLINK_ERROR_MISSING_FATBIN"},
                                                {16, "NVJITLINK_ERROR_UNRECOGNIZED_ARCH"},
                                                {17, "NVJITLINK_ERROR_UNSUPPORTED_ARCH"},
                                                {18, "NVJITLINK_ERROR_LTO_NOT_ENABLED"},
                                                {0}},
    .needs_no_card = true,
};
