#include "checks/calls/symbols.h"

#include "base/text.h"
#include "checks/calls/images.h"
#include "checks/wording/wording.h"
#include "host/peek.h"
#include "image/names.h"

#include <string.h>

enum { LONGEST_NAME = 1 << 16, MOST_LISTED = 8 };

struct symbols {
    VECTOR(const char *) of_kind[2]; /* By enum lookup_kind. */
    bool known;
};

static void add(struct symbols *symbols, struct arena *arena, enum lookup_kind kind,
                const char *name) {
    if (!strchr(name, '$'))
        VECTOR_PUSH(&symbols->of_kind[kind], arena_string(arena, name));
}

static struct symbols list_symbols(struct arena *arena, struct module *module, CUdevice device) {
    struct symbols symbols = {0};
    struct image *image = module->image; /* Null if another thread has just unloaded it. */
    struct image_part *part =
        image ? image_choose(image, device_profile(device)->reported_capability) : NULL;
    const struct cubin *cubin = part ? image_part_cubin(part) : NULL;
    const struct ptx_module *ptx = part && !cubin ? module_ptx(module, device) : NULL;
    symbols.known = cubin || ptx;
    for (size_t i = 0; cubin && i < cubin->kernel_count; i++)
        add(&symbols, arena, LOOKUP_KERNEL, cubin->kernels[i].name);
    for (size_t i = 0; cubin && i < cubin->variable_count; i++)
        add(&symbols, arena, LOOKUP_VARIABLE, cubin->variables[i].name);
    for (uint32_t i = 0; ptx && i < ptx->function_count; i++)
        if (ptx->functions[i]->is_kernel)
            add(&symbols, arena, LOOKUP_KERNEL, ptx->functions[i]->name);
    for (uint32_t i = 0; ptx && i < ptx->variable_count; i++)
        if (ptx->variables[i]->space == PTX_GLOBAL || ptx->variables[i]->space == PTX_CONST)
            add(&symbols, arena, LOOKUP_VARIABLE, ptx->variables[i]->name);
    return symbols;
}

/* Whether they differ by letter case, or by one letter changed, added, dropped or swapped. */
static bool is_near(const char *a, const char *b) {
    if (!strcasecmp(a, b))
        return true;
    for (; *a == *b; a++)
        b++;
    return (*a && !strcmp(a + 1, b)) || (*b && !strcmp(a, b + 1)) ||
           (*a && *b && !strcmp(a + 1, b + 1)) ||
           (*a && *b && a[0] == b[1] && a[1] == b[0] && !strcmp(a + 2, b + 2));
}

static void fix_mangled(struct finding *finding, struct call *call, const char *symbol,
                        const struct readable_name *name) {
    finding->severity = FINDING_ERROR;
    finding_note(finding, "%s has C++ linkage, so its name in the module is mangled: %s",
                 name->signature, symbol);
    if (!strchr(name->qualified, '<'))
        finding_fix(finding, "%s", SPELL(call, PHRASE_AVOID_MANGLING));
    else
        finding_fix(finding, "a template cannot be extern \"C\": %s",
                    FILL(finding, SPELL(call, PHRASE_LOOK_UP_TEMPLATE), name->qualified));
}

static void note_names(struct finding *finding, const struct symbols *symbols,
                       enum lookup_kind kind, const char *noun) {
    size_t count = symbols->of_kind[kind].count;
    const char *list = "";
    for (size_t i = 0; i < count && i < MOST_LISTED; i++)
        list = arena_format(&finding->arena, "%s%s%s", list, i ? ", " : "",
                            kernel_short_name(&finding->arena, symbols->of_kind[kind].items[i]));
    if (!count)
        finding_note(finding, "it has no %ss at all", noun);
    else if (count > MOST_LISTED)
        finding_note(finding, "its %ss are %s and %zu more", noun, list, count - MOST_LISTED);
    else
        finding_note(finding, "its %s%s %s", noun, count == 1 ? " is" : "s are", list);
}

static void word_missing(struct finding *finding, struct call *call, const struct symbols *symbols,
                         const char *wanted, enum lookup_kind kind) {
    const char *noun = kind == LOOKUP_KERNEL ? "kernel" : "variable", *near = NULL;
    finding_title(finding, "the module has no %s named %s", noun, wanted);
    for (size_t i = 0; i < symbols->of_kind[kind].count; i++) {
        const char *symbol = symbols->of_kind[kind].items[i];
        struct readable_name name = name_decode(&finding->arena, symbol);
        if (name.language == NAME_CXX &&
            (string_equals(name.base, wanted) || string_equals(name.qualified, wanted))) {
            fix_mangled(finding, call, symbol, &name);
            return;
        }
        near = !near && is_near(symbol, wanted) ? symbol : near;
    }
    note_names(finding, symbols, kind, noun);
    const char *instantiate = SPELL(call, PHRASE_INSTANTIATE_TEMPLATE);
    if (near)
        finding_fix(finding, "ask for %s", near);
    else if (strchr(wanted, '<') && *instantiate)
        finding_fix(finding, "%s", FILL(finding, instantiate, wanted));
    else if (kind == LOOKUP_KERNEL)
        finding_fix(finding, "ask for a name that the module has; a kernel must be declared "
                             "__global__, and a template must be instantiated");
    else
        finding_fix(finding, "ask for a name that the module has; a variable must be declared "
                             "__device__ or __constant__, outside any function");
}

void symbols_explain_lookup(struct call *call, struct module *module, const char *name,
                            enum lookup_kind kind) {
    if (module && module->unloaded_at)
        symbols_explain_unloaded(call, module, "the module");
    images_explain_lazy_load(call, module);
    if (call->result != CUDA_ERROR_NOT_FOUND || !module || !module->image)
        return;
    struct context *context = context_current();
    struct finding *finding = wording_begin(call, FINDING_SYMBOL_NOT_FOUND, "lookup");
    const char *wanted = peek_string(&finding->arena, name, LONGEST_NAME);
    struct symbols symbols = list_symbols(&finding->arena, module, context ? context->device : 0);
    if (wanted && symbols.known) {
        /* Programs do ask whether an optional name exists. */
        finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
        word_missing(finding, call, &symbols, wanted, kind);
        finding_note(finding, "the module was loaded at %s",
                     finding_place(finding, "load", module->loaded_at));
        finding_key(finding, "%s", wanted);
        call_report(call, finding);
    } else {
        finding_free(finding);
    }
    VECTOR_FREE(&symbols.of_kind[LOOKUP_KERNEL]);
    VECTOR_FREE(&symbols.of_kind[LOOKUP_VARIABLE]);
}

void symbols_explain_unloaded(struct call *call, const struct module *module, const char *what) {
    bool with_context = module->context && module->context->destroyed;
    struct finding *finding =
        wording_begin(call, with_context ? FINDING_CONTEXT : FINDING_USE_AFTER_FREE, "use");
    finding_title(finding, "%s is used after its %s", what,
                  with_context ? "context was destroyed" : "code was unloaded");
    const char *ended = finding_place(finding, "unload", module->unloaded_at);
    finding_note(finding, "it was loaded at %s, and %s at %s",
                 finding_place(finding, "load", module->loaded_at),
                 with_context ? "its context destroyed" : "unloaded", ended);
    finding_fix(finding, with_context ? "load it again in the new context"
                                      : "keep the module loaded until its last launch");
    call_report(call, finding);
}
