/* NVRTC's programs. The program's arguments are read only once NVRTC has accepted them. */
#include "api/backend.h"
#include "base/heap.h"
#include "host/lock.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/notes.h"
#include "libraries/compilers/compilers.h"

#include <string.h>

SIGNATURE(create, POINTER prog, src, name; INTEGER numHeaders; POINTER headers, includeNames);
SIGNATURE(destroy, POINTER prog);
SIGNATURE(expression, POINTER prog, name_expression);
SIGNATURE(compile, POINTER prog; INTEGER numOptions; POINTER options);
SIGNATURE(get, POINTER prog, code);

enum { NVRTC_INVALID_OPTION = 5, NVRTC_COMPILATION, NVRTC_BUILTIN_OPERATION_FAILURE };

struct program {
    struct arena arena;
    compiled_sources sources;
    VECTOR(const char *) expressions;
    struct cuwhy_image *notes; /* For its cubin and its PTX. */
    bool is_kept;              /* LTO code refers to its sources. */
};

/* All under LOCK_LEDGER. A program is used by one thread at a time. */
static struct map programs;   /* By handle. */
static struct map lto_codes;  /* By the hash of their bytes. */
static struct map lto_counts; /* Of programs that made LTO code, by the hash of their name. */

static struct program *program_of(uint64_t handle) {
    LOCKED(LOCK_LEDGER);
    return map_get(&programs, handle);
}

const struct lto_code *compiler_find_lto(const void *bytes, size_t size) {
    uint64_t key = hash_bytes(bytes, size, 0);
    LOCKED(LOCK_LEDGER);
    return map_get(&lto_codes, key);
}

static void add_source(struct program *program, const char *name, const char *text) {
    VECTOR_PUSH(&program->sources, (struct compiled_source){arena_string(&program->arena, name),
                                                            arena_string(&program->arena, text)});
}

static uint64_t create(struct library_call *call) {
    const struct create_arguments *given = library_arguments(call);
    const char *name = (const char *)given->name;
    const char *const *headers = (const char *const *)given->headers;
    const char *const *names = (const char *const *)given->includeNames;
    int status = (int)library_forward(call);
    if (status || !given->src)
        return status;
    struct program *program = HEAP_NEW(struct program);
    add_source(program, name && *name ? name : "default_program", (const char *)given->src);
    for (int64_t i = 0; headers && names && i < given->numHeaders; i++)
        if (names[i] && headers[i])
            add_source(program, names[i], headers[i]);
    uint64_t handle = *(const uint64_t *)given->prog;
    LOCKED(LOCK_LEDGER);
    map_put(&programs, handle, program);
    return status;
}

static uint64_t destroy(struct library_call *call) {
    uint64_t handle = 0;
    peek(&handle, (const void *)call->words[0], sizeof handle);
    lock_take(LOCK_LEDGER);
    struct program *program = map_remove(&programs, handle);
    lock_release(LOCK_LEDGER);
    if (program && !program->is_kept) {
        VECTOR_FREE(&program->sources);
        VECTOR_FREE(&program->expressions);
        arena_free(&program->arena);
        free(program);
    }
    return library_forward(call);
}

static uint64_t add_expression(struct library_call *call) {
    const struct expression_arguments *given = library_arguments(call);
    struct program *program = program_of(given->prog);
    int status = (int)library_forward(call);
    if (!status && program)
        VECTOR_PUSH(&program->expressions,
                    arena_string(&program->arena, (const char *)given->name_expression));
    return status;
}

/* ---- Compiling again, with lines ---- */

/* An option may begin with one dash or two. */
static bool is_any_of(const char *option, const char *const *names) {
    size_t dashes = strspn(option, "-"), length = strcspn(option + dashes, "= ");
    for (; dashes && *names; names++)
        if (strlen(*names) == length && !strncmp(option + dashes, *names, length))
            return true;
    return false;
}

#define IS_ANY_OF(option, ...) is_any_of(option, (const char *const[]){__VA_ARGS__, NULL})

static bool has_lines(const struct compile_arguments *given) {
    for (int64_t i = 0; i < given->numOptions; i++)
        if (IS_ANY_OF(((const char *const *)given->options)[i], "lineinfo", "generate-line-info",
                      "G", "device-debug"))
            return true;
    return false;
}

/* It stops at PTX, and leaves out what would write files. */
static int options_for_lines(struct library_call *call, const char **options) {
    const struct compile_arguments *given = library_arguments(call);
    const char *const *own = (const char *const *)given->options;
    int count = 0;
    bool is_target = false;
    for (int64_t i = 0; i < given->numOptions; i++) {
        const char *machine = strstr(own[i], "sm_");
        is_target =
            IS_ANY_OF(own[i], "arch", "gpu-architecture") || (is_target && machine == own[i]);
        if (is_target && machine)
            options[count++] = arena_format(&call->arena, "%.*scompute_%s", (int)(machine - own[i]),
                                            own[i], machine + strlen("sm_"));
        else if (!IS_ANY_OF(own[i], "pch", "create-pch", "use-pch", "pch-dir", "time",
                            "fdevice-time-trace"))
            options[count++] = own[i];
    }
    options[count++] = "-lineinfo";
    return count;
}

static bool compile_with_lines(struct library_call *call, const struct program *program,
                               const char *text, const char *getter, struct text *result) {
    int (*make)(void **, const char *, const char *, int, const char **, const char **) =
        library_original(call, "nvrtcCreateProgram");
    int (*add_name)(void *, const char *) = library_original(call, "nvrtcAddNameExpression");
    int (*run)(void *, int, const char **) = library_original(call, "nvrtcCompileProgram");
    int (*end)(void **) = library_original(call, "nvrtcDestroyProgram");
    size_t count = program->sources.count;
    const char **names = ARENA_ARRAY(&call->arena, const char *, count);
    const char **texts = ARENA_ARRAY(&call->arena, const char *, count);
    const char **options = ARENA_ARRAY(&call->arena, const char *, call->words[1] + 1);
    for (size_t i = 0; i < count; i++) {
        names[i] = program->sources.items[i].name;
        texts[i] = program->sources.items[i].text;
    }
    void *second;
    if (make(&second, text, names[0], (int)count - 1, texts + 1, names + 1))
        return false;
    for (size_t i = 0; i < program->expressions.count; i++)
        add_name(second, program->expressions.items[i]);
    bool is_made = !run(second, options_for_lines(call, options), options) &&
                   compiler_read(call, getter, second, result);
    end(&second);
    return is_made;
}

/* A name with internal linkage holds the program's name and eight digits that differ from one
 * compilation to the next, as in _ZN41_GLOBAL__N__00000000_4_k_cu_21af411b_36811kEPi. */
enum { UNIQUE_DIGITS = 8 };

static const char *unique_digits(const char *mark) {
    char *name;
    size_t length = mark ? strtoul(mark + strlen(COMPILER_UNIQUE_MARK), &name, 10) + 2 : 0;
    return length > 2 && strnlen(name, length + UNIQUE_DIGITS) == length + UNIQUE_DIGITS
               ? name + length
               : NULL;
}

static void copy_unique_digits(char *to, const char *from) {
    const char *wanted = unique_digits(strstr(from, COMPILER_UNIQUE_MARK));
    const char *own = unique_digits(strstr(to, COMPILER_UNIQUE_MARK));
    char digits[UNIQUE_DIGITS + 1] = "";
    if (!wanted || !own)
        return;
    memcpy(digits, own, UNIQUE_DIGITS);
    for (char *at = to; (at = strstr(at, digits)); at += UNIQUE_DIGITS)
        memcpy(at, wanted, UNIQUE_DIGITS);
}

static bool has_same_kernels(const char *ptx, const char *other) {
    for (const char *entry = ptx; (entry = strstr(entry, ".entry ")); entry++)
        if (!memmem(other, strlen(other), entry, strcspn(entry, "(\n") + 1))
            return false;
    return true;
}

static void note_ptx(struct library_call *call, struct program *program, struct text *ptx,
                     enum compiler_client client) {
    struct text second = {0};
    const char *source = program->sources.items[0].text;
    if (client == CLIENT_USER && !has_lines(library_arguments(call)) &&
        compile_with_lines(call, program, source, "nvrtcGetPTX", &second)) {
        copy_unique_digits(second.bytes, ptx->bytes);
        ptx = has_same_kernels(ptx->bytes, second.bytes) ? &second : ptx;
    }
    if (client == CLIENT_USER)
        sources_place_ptx(&program->sources, ptx);
    program->notes = cuwhy_image_create(site_framework(library_work_site(&call->work)),
                                        client == CLIENT_USER ? 0 : CUWHY_FRAMEWORK_CODE);
    cuwhy_image_add_source(program->notes, source);
    cuwhy_image_add_ptx(program->notes, ptx->bytes, strlen(ptx->bytes));
    text_free(&second);
}

/* A link takes files of one name for one file, so each further one gets another. */
static void note_lto(struct library_call *call, struct program *program, const struct text *code) {
    struct compiled_source *own = &program->sources.items[0];
    uint64_t name_key = hash_bytes(own->name, strlen(own->name), 0);
    uint64_t code_key = hash_bytes(code->bytes, code->length, 0);
    lock_take(LOCK_LEDGER);
    uintptr_t count = (uintptr_t)map_get(&lto_counts, name_key) + 1;
    map_put(&lto_counts, name_key, (void *)count);
    lock_release(LOCK_LEDGER);
    const char *name = own->name, *text = own->text;
    if (count > 1 && !strpbrk(name, "\"\\\n")) {
        name = arena_format(&program->arena, "%s~%zu", name, (size_t)count);
        text = arena_format(&call->arena, "#line 1 \"%s\"\n%s", name, text);
    }
    struct text with_lines = {0};
    if (!compile_with_lines(call, program, text, "nvrtcGetLTOIR", &with_lines))
        return;
    compiled_sources *sources = ARENA_NEW(&program->arena, compiled_sources);
    for (size_t i = 0; i < program->sources.count; i++)
        VECTOR_PUSH(sources, program->sources.items[i]);
    sources->items[0].name = name;
    program->is_kept = true;
    LOCKED(LOCK_LEDGER);
    map_put(&lto_codes, code_key,
            heap_copy(&(struct lto_code){with_lines, sources}, sizeof(struct lto_code)));
}

static uint64_t compile(struct library_call *call) {
    const struct compile_arguments *given = library_arguments(call);
    struct program *program = program_of(given->prog);
    int status = (int)(call->result = library_forward(call));
    enum compiler_client client = compiler_client_at(library_work_site(&call->work));
    if (!program || client == CLIENT_CUWHY)
        return status;
    struct text result = {0};
    program->notes = NULL;
    if (status >= NVRTC_INVALID_OPTION && status <= NVRTC_BUILTIN_OPERATION_FAILURE) {
        compiler_read(call, "nvrtcGetProgramLog", (void *)given->prog, &result);
        compiler_report_failure(call, text_string(&result), &program->sources);
    } else if (!status &&
               (client == CLIENT_USER || (client == CLIENT_LIBRARY && backend->is_virtual))) {
        if (compiler_read(call, "nvrtcGetPTX", (void *)given->prog, &result))
            note_ptx(call, program, &result, client);
        else if (compiler_read(call, "nvrtcGetLTOIR", (void *)given->prog, &result))
            note_lto(call, program, &result);
    }
    text_free(&result);
    return status;
}

static uint64_t get_code(struct library_call *call) {
    const struct get_arguments *given = library_arguments(call);
    const struct program *program = program_of(given->prog);
    int status = (int)library_forward(call);
    struct text code = {0};
    if (!status && program && program->notes &&
        compiler_read(call, call->work.name, (void *)given->prog, &code))
        cuwhy_image_publish(program->notes, code.bytes, code.length, true);
    text_free(&code);
    return status;
}

static const struct library_row rows[] = {
    {"nvrtcCreateProgram", NULL, create_signature, .wrap = create},
    {"nvrtcDestroyProgram", NULL, destroy_signature, .wrap = destroy},
    {"nvrtcAddNameExpression", NULL, expression_signature, .wrap = add_expression},
    {"nvrtcCompileProgram", NULL, compile_signature, .wrap = compile},
    {"nvrtcGet{CUBIN,PTX}", NULL, get_signature, .wrap = get_code},
    {0},
};

const struct library nvrtc_library = {
    .name = "NVRTC",
    .file = "libnvrtc",
    .tables = (const struct library_row *const[]){rows, NULL},
    .statuses = (const struct library_status[]){{5, "NVRTC_ERROR_INVALID_OPTION"},
                                                {6, "NVRTC_ERROR_COMPILATION"},
                                                {7, "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"},
                                                {0}},
    .needs_no_card = true,
};
