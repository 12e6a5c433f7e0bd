/* Whether nvcc is there, works, and suits the driver and the cards. */
#include "base/heap.h"
#include "base/text.h"
#include "doctor/rules/rules.h"

#include <string.h>

static void missing(struct diagnosis *diagnosis, const struct machine *machine) {
    const char *off_path = machine->toolkit.nvcc_off_path;
    /* Only PyCUDA needs nvcc at run time. */
    if (!machine_package(machine, "pycuda"))
        return;
    struct finding *finding =
        diagnosis_add(diagnosis, "no-nvcc", FINDING_ERROR,
                      "nvcc is not on PATH, and PyCUDA runs it for every kernel");
    if (off_path)
        finding_fix(finding, "export PATH=%.*s:$PATH", (int)(strrchr(off_path, '/') - off_path),
                    off_path);
    else
        finding_fix(finding, "install the CUDA toolkit");
}

/* The line of `text` that holds `words`, or null. */
static const char *line_with(struct arena *arena, const char *text, const char *words) {
    const char *start = strstr(text, words);
    while (start && start > text && start[-1] != '\n')
        start--;
    return start ? arena_format(arena, "%.*s", (int)strcspn(start, "\n"), start) : NULL;
}

static void cannot_compile(struct diagnosis *diagnosis, const struct machine *machine) {
    static const struct compiler_symptom {
        const char *rule, *words, *title, *fix;
    } symptoms[] = {
        {"host-compiler", "unsupported GNU version", "nvcc refuses this gcc as too new",
         "install a g++ that the message allows, and set NVCC_CCBIN to it (or pass -ccbin)"},
        {"host-compiler", "unsupported clang version", "nvcc refuses this clang as too new",
         "install a clang that the message allows, and set NVCC_CCBIN to it (or pass -ccbin)"},
        {"host-compiler", "cc1plus", "nvcc's host compiler cannot compile C++",
         "install the g++ of the same version as gcc"},
        {"host-compiler", "host compiler properties", "nvcc cannot run its host compiler",
         "install g++, or set NVCC_CCBIN to a C++ compiler"},
        {"headers", ".h: No such file", "nvcc cannot find its headers",
         "put the toolkit's own bin folder on PATH, not a link to nvcc, and install the runtime's "
         "headers"},
        {"headers", "exception specification is incompatible",
         "nvcc's headers clash with the C library's", "install a newer CUDA toolkit"},
        {"nvcc-fails", "", "nvcc cannot compile an empty file", "reinstall the CUDA toolkit"},
    };
    const char *output = machine->toolkit.compile_error;
    const struct compiler_symptom *symptom = symptoms;
    /* The C++ compiler's own name starts its message about a missing header. */
    while (!strstr(output, symptom->words) ||
           (string_equals(symptom->words, "cc1plus") && strstr(output, ".h: No such file")))
        symptom++;
    struct finding *finding =
        diagnosis_add(diagnosis, symptom->rule, FINDING_ERROR, "%s", symptom->title);
    finding_note(finding, "%s said: %s", machine->toolkit.nvcc,
                 line_with(&finding->arena, output, symptom->words));
    finding_fix(finding, "%s", symptom->fix);
}

static void newer_than_driver(struct diagnosis *diagnosis, const struct machine *machine) {
    unsigned toolkit = machine->toolkit.version, driver = machine->driver.cuda_version;
    if (toolkit <= driver || !driver)
        return;
    bool is_major = toolkit / 1000 > driver / 1000;
    struct finding *finding =
        diagnosis_add(diagnosis, "toolkit-newer", is_major ? FINDING_ERROR : FINDING_WARNING,
                      "the CUDA toolkit is newer than the driver");
    struct arena *arena = &finding->arena;
    const char *wanted = cuda_version_text(arena, toolkit),
               *supported = cuda_version_text(arena, driver);
    finding_note(finding, "%s is CUDA %s, and the driver supports up to %s", machine->toolkit.nvcc,
                 wanted, supported);
    finding_note(
        finding, "%s",
        is_major ? "programs that it builds fail with cudaErrorInsufficientDriver"
                 : "its machine code runs, but its PTX fails with cudaErrorUnsupportedPtxVersion");
    finding_fix(finding, "%suse CUDA %s, or %s", is_major ? "" : "build with -arch=native, ",
                supported, cuda_driver_advice(arena, toolkit));
}

static const char *last_toolkit_for(unsigned sm) {
    return sm >= 50 ? "12.9" : sm >= 35 ? "11.8" : sm >= 30 ? "10.2" : sm >= 20 ? "8.0" : "6.5";
}

static void wrong_age_for_card(struct diagnosis *diagnosis, const struct machine *machine,
                               const struct profile *card) {
    const struct toolkit_facts *toolkit = &machine->toolkit;
    unsigned sm = card->capability;
    if (!toolkit->oldest_target || (sm >= toolkit->oldest_target && sm <= toolkit->newest_target))
        return;
    bool is_too_new = sm < toolkit->oldest_target;
    struct finding *finding =
        diagnosis_add(diagnosis, "toolkit-card", is_too_new ? FINDING_ERROR : FINDING_WARNING,
                      "the CUDA toolkit is too %s for %s", is_too_new ? "new" : "old", card->name);
    finding_note(finding, "CUDA %s compiles for sm_%u to sm_%u, and the card is sm_%u",
                 cuda_version_text(&finding->arena, toolkit->version), toolkit->oldest_target,
                 toolkit->newest_target, sm);
    if (is_too_new)
        finding_fix(finding, "install CUDA %s, the last for this card", last_toolkit_for(sm));
    else
        finding_fix(finding, "install CUDA %s; until then, only builds that include PTX run",
                    cuda_version_text(&finding->arena, machine->driver.cuda_version));
}

void rules_judge_toolkit(struct diagnosis *diagnosis, const struct machine *machine) {
    if (!machine->toolkit.nvcc) {
        missing(diagnosis, machine);
        return;
    }
    if (machine->toolkit.compile_error)
        cannot_compile(diagnosis, machine);
    if (machine->driver.stage < DRIVER_STARTED)
        return;
    /* No newer driver exists for a card that the toolkit has dropped. */
    if (machine->driver.cards[0].capability >= machine->toolkit.oldest_target)
        newer_than_driver(diagnosis, machine);
    for (unsigned i = 0; i < machine->driver.card_count; i++)
        wrong_age_for_card(diagnosis, machine, &machine->driver.cards[i]);
}
