#include "checks/calls/images.h"

#include "base/text.h"
#include "checks/wording/wording.h"
#include "image/source.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const struct profile *current_card(void) {
    struct context *context = context_current();
    return device_profile(context ? context->device : 0);
}

static void word_problem(struct finding *finding, struct call *call, const struct image *image,
                         const char *what) {
    const char *advice = SPELL(call, PHRASE_CLEAR_CACHE);
    switch (image->problem) {
    case IMAGE_32_BIT:
        finding_title(finding, "%s is 32-bit code, and this process is 64-bit", what);
        finding_fix(finding, "compile it again with a 64-bit toolchain (nvcc -m64)%s", advice);
        break;
    case IMAGE_TRUNCATED:
    case IMAGE_DAMAGED:
        finding_title(finding, "%s is %s", what,
                      image->problem == IMAGE_TRUNCATED ? "truncated" : "damaged");
        finding_fix(finding, "compile it again, and read the whole file in binary mode%s", advice);
        break;
    case IMAGE_UNREADABLE:
        finding_title(finding, "the pointer to the image leads to no readable memory");
        finding_fix(finding,
                    "pass the address of the image's bytes, and keep them until the call returns");
        break;
    default:
        finding_title(finding, "%s is not PTX, a cubin or a fatbin", what);
        finding_fix(finding, "load what nvcc writes with -ptx, -cubin or -fatbin%s",
                    SPELL(call, PHRASE_PATH_OR_CONTENTS));
    }
    if (image->detail)
        finding_note(finding, "%s", image->detail);
}

static const char *list_targets(struct finding *finding, const struct image *image) {
    const char *list = "";
    for (size_t i = 0; i < image->part_count; i++) {
        const struct image_part *part = &image->parts[i];
        const char *name = arena_format(&finding->arena, "%s for sm_%u%.1s",
                                        part->kind == IMAGE_PTX     ? "PTX"
                                        : part->kind == IMAGE_CUBIN ? "machine code"
                                                                    : "unlinked LTO code",
                                        part->target.sm, &part->target.suffix);
        if (!strstr(list, name))
            list = arena_format(&finding->arena, "%s%s%s", list, *list ? ", " : "", name);
    }
    return *list ? list : "no code";
}

static void note_narrow_targets(struct finding *finding, const struct image *image) {
    for (size_t i = 0; i < image->part_count; i++) {
        struct image_target target = image->parts[i].target;
        if (!target.suffix)
            continue;
        finding_note(finding, "code for sm_%u%c, even as PTX, runs only on sm_%u%s", target.sm,
                     target.suffix, target.sm,
                     target.suffix == 'f' ? " and later cards of its family" : "");
        return;
    }
}

static void word_other_card(struct finding *finding, struct call *call, const struct image *image,
                            const char *what, const struct profile *card) {
    unsigned sm = card->reported_capability;
    finding_title(finding, "%s holds %s, but %s is sm_%u", what, list_targets(finding, image),
                  card->name, sm);
    finding_note(finding, "machine code runs only on its own generation of cards, and PTX on its "
                          "own and newer ones");
    note_narrow_targets(finding, image);
    finding_fix(finding, "%s",
                FILL(finding, SPELL(call, PHRASE_COMPILE_FOR_CARD),
                     wording_number(finding, sm / 10), wording_number(finding, sm % 10)));
    unsigned release = target_first_cuda(sm);
    if (release)
        finding_fix(finding, "%s; this card needs CUDA %u.%u or newer", finding->fix,
                    release / 1000, release % 1000 / 10);
}

static unsigned newest_ptx(unsigned driver) {
    return backend->is_virtual ? PROFILE_PTX_VERSION : target_ptx_for_cuda(driver);
}

static void word_newer_cubin(struct finding *finding, unsigned toolkit, const char *what,
                             unsigned driver) {
    finding_title(finding, "%s was built by CUDA %u.%u, and the driver is too old for it", what,
                  toolkit / 1000, toolkit % 1000 / 10);
    finding_note(finding,
                 "the driver supports up to CUDA %u.%u, and loads no machine code from a later "
                 "major version",
                 driver / 1000, driver % 1000 / 10);
    finding_fix(finding, "update the driver to one for CUDA %u, or compile with CUDA %u",
                toolkit / 1000, driver / 1000);
}

static void word_too_new(struct finding *finding, const struct image_part *part, const char *what,
                         unsigned driver, const struct profile *card) {
    unsigned newest = newest_ptx(driver), needed = target_cuda_for_ptx(part->ptx_version);
    finding_title(finding, "%s is PTX version %u.%u, but this driver takes at most %u.%u", what,
                  part->ptx_version / 10, part->ptx_version % 10, newest / 10, newest % 10);
    if (needed)
        finding_note(finding,
                     "that version came with CUDA %u.%u, and the driver supports CUDA %u.%u",
                     needed / 1000, needed % 1000 / 10, driver / 1000, driver % 1000 / 10);
    finding_fix(finding,
                "update the driver, compile with CUDA %u.%u or older, or ship machine code "
                "for this card (-arch=sm_%u)",
                driver / 1000, driver % 1000 / 10, card->reported_capability);
}

/* What the driver's own compiler says of the text, or null. */
static const char *compiler_log(struct finding *finding, const char *text) {
    enum { LOG_SIZE = 1024 };
    char *log = arena_allocate(&finding->arena, LOG_SIZE + 1);
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)LOG_SIZE};
    CUmodule module;
    if (BACKEND(cuModuleLoadDataEx)(&module, text, 2, options, values) == CUDA_SUCCESS)
        BACKEND(cuModuleUnload)(module);
    log[strcspn(log, "\n")] = '\0';
    return *log ? log : NULL;
}

static void quote_line(struct finding *finding, const char *text, uint32_t number) {
    enum { LONGEST_QUOTE = 120 };
    text = source_line(text, number);
    if (!text || !number)
        return;
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    if (length)
        finding_note(finding, "line %u is: %.*s", number,
                     length > LONGEST_QUOTE ? LONGEST_QUOTE : (int)length, text);
}

static bool word_invalid_ptx(struct finding *finding, struct image_part *part, const char *what) {
    size_t length;
    const char *text = image_part_bytes(part, &length);
    if (!text)
        return false;
    /* A real driver's message is more reliable than our parser's. */
    struct ptx_error error;
    const char *log = backend->is_virtual ? NULL : compiler_log(finding, text);
    struct ptx_module *module = log ? NULL : ptx_parse(text, length, &error);
    if (module) {
        ptx_module_free(module);
        log = compiler_log(finding, text);
        if (!log)
            return false;
    }
    finding_title(finding, "%s is not valid PTX", what);
    if (log) {
        finding_note(finding, "%s", log);
    } else {
        finding_note(finding, "line %u: %s", error.line, error.message);
        quote_line(finding, text, error.line);
    }
    /* The first is ptxas's wording, and the second the virtual GPU's. */
    if (log && (strstr(log, "too much global constant data") || strstr(log, "of constant memory")))
        finding_fix(finding, "move the largest __constant__ arrays to global memory, as __device__ "
                             "const, until the rest take at most 64 KiB");
    else if (log && (strstr(log, "too much shared data") || strstr(log, "of static shared memory")))
        finding_fix(finding, "keep its __shared__ arrays within 48 KiB; for more, use extern "
                             "__shared__ and raise the kernel's limit of dynamic shared memory");
    else
        finding_fix(finding,
                    "correct that line, or the inline assembly that it came from; ptxas on the "
                    "same text lists every error");
    return true;
}

static bool word_image(struct finding *finding, struct call *call, struct image *image,
                       const char *what) {
    if (image->problem == IMAGE_TOO_LARGE)
        return false;
    if (image->problem != IMAGE_SOUND) {
        word_problem(finding, call, image, what);
        return true;
    }
    const struct profile *card = current_card();
    struct image_part *part = image_choose(image, card->reported_capability);
    int driver = 0;
    BACKEND(cuDriverGetVersion)(&driver);
    if (!part) {
        word_other_card(finding, call, image, what, card);
    } else if (part->kind == IMAGE_PTX && part->ptx_version > newest_ptx((unsigned)driver)) {
        word_too_new(finding, part, what, (unsigned)driver, card);
    } else if (part->kind == IMAGE_PTX) {
        return word_invalid_ptx(finding, part, what);
    } else if (image_part_cubin(part) && !backend->is_virtual &&
               target_is_too_new(image_part_cubin(part)->toolkit_version, (unsigned)driver)) {
        word_newer_cubin(finding, image_part_cubin(part)->toolkit_version, what, (unsigned)driver);
    } else if (image_part_cubin(part) && image_part_cubin(part)->is_relocatable) {
        finding_title(finding, "%s is relocatable code that has not been linked", what);
        finding_fix(
            finding,
            "link it first, with nvcc -dlink or the linker calls, or compile it without -rdc");
    } else {
        return false;
    }
    return true;
}

/* The driver answers a 32-bit cubin with CUDA_ERROR_UNKNOWN. */
static bool blames_image(CUresult result, const struct image *image) {
    return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
           result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
           result == CUDA_ERROR_INVALID_SOURCE ||
           (result == CUDA_ERROR_UNKNOWN && image->problem != IMAGE_SOUND);
}

static void explain(struct call *call, struct image *image, const char *path,
                    const struct site *load) {
    struct finding *finding = finding_create(FINDING_MODULE_IMAGE, FINDING_ERROR);
    finding_place(finding, "load", load);
    if (!word_image(finding, call, image, path ? path : "the image")) {
        finding_free(finding);
        return;
    }
    if (load != call_site(call))
        finding_note(finding, "the driver looked at it only when it was first used, at %s",
                     finding_place(finding, "use", call_site(call)));
    wording_unplaced_variables(call, finding);
    if (strstr(call_name(call), "Launch"))
        finding_note(finding, "the kernel never ran");
    call_report(call, finding);
}

void images_explain_load(struct call *call, struct image *image, const char *path) {
    if (blames_image(call->result, image))
        explain(call, image, path, call_site(call));
}

void images_check_readable(struct call *call, struct image *image) {
    if (image->problem == IMAGE_UNREADABLE ||
        (image->problem == IMAGE_TRUNCATED && image->kind != IMAGE_PTX)) {
        explain(call, image, NULL, call_site(call));
        call->explained = true;
    }
}

void images_explain_lazy_load(struct call *call, const struct module *module) {
    struct image *image = !module ? NULL : module->image ? module->image : module->faulty;
    if (image && blames_image(call->result, image))
        explain(call, image, NULL, module->loaded_at);
}

void images_explain_missing_file(struct call *call, const char *path) {
    if (access(path, F_OK) == 0)
        return;
    struct finding *finding = wording_begin(call, FINDING_MODULE_IMAGE, "load");
    char folder[PATH_MAX];
    finding_title(finding, "there is no file %s to load", path);
    if (path[0] != '/' && getcwd(folder, sizeof folder))
        finding_note(finding, "the path is relative to the working directory, %s", folder);
    finding_fix(finding, "build the file first, and give its full path");
    call_report(call, finding);
}

void images_explain_link(struct call *call, const struct ptx_texts *texts) {
    struct ptx_error error;
    struct ptx_module *module = ptx_link(texts->texts, texts->lengths, texts->count, &error);
    if (module) {
        ptx_module_free(module);
    } else if (error.kind == PTX_UNRESOLVED) {
        struct finding *finding = wording_begin(call, FINDING_SYMBOL_NOT_FOUND, "link");
        finding_title(finding, "the link fails: %s", error.message);
        finding_fix(finding,
                    "add the code that defines it to the link, and declare it extern \"C\" "
                    "on both sides or on neither");
        call_report(call, finding);
    }
}
