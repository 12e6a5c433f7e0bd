/* Whether the installed PyTorch, JAX and NVRTC have code for the cards, and suit the driver. */
#include "base/heap.h"
#include "base/text.h"
#include "doctor/rules/rules.h"

#include <string.h>

/* PyTorch's own builds, from its release notes, the most wanted first. */
static const struct torch_build {
    const char *index;
    unsigned cuda_major, oldest_card, newest_card;
    unsigned first_minor, last_minor; /* Of PyTorch 2. */
} torch_builds[] = {
    {"cu130", 13, 75, 129, 9, 16},
    {"cu128", 12, 75, 129, 7, 11},
    {"cu126", 12, 50, 90, 6, 14},
    {"cu118", 11, 50, 90, 0, 7},
};

static unsigned minor_of(const char *version) {
    const char *dot = version ? strchr(version, '.') : NULL;
    return dot ? strtoul(dot + 1, NULL, 10) : 0;
}

static bool suits(const struct torch_build *build, const struct driver_facts *driver) {
    for (unsigned i = 0; i < driver->card_count; i++)
        if (driver->cards[i].capability < build->oldest_card ||
            driver->cards[i].capability > build->newest_card)
            return false;
    return build->cuda_major <= driver->cuda_version / 1000;
}

/* The command for the build that needs the least change of release, or null if none suits. */
static const char *torch_command(struct arena *arena, const struct machine *machine) {
    unsigned installed = minor_of(machine_package(machine, "torch")), minor = 0, least = UINT_MAX;
    const struct torch_build *best = NULL;
    for (const struct torch_build *build = torch_builds;
         build < torch_builds + COUNT_OF(torch_builds); build++) {
        unsigned nearest = installed < build->first_minor  ? build->first_minor
                           : installed > build->last_minor ? build->last_minor
                                                           : installed;
        unsigned change = nearest > installed ? nearest - installed : installed - nearest;
        if (suits(build, &machine->driver) && change < least) {
            best = build;
            minor = nearest;
            least = change;
        }
    }
    if (!best)
        return NULL;
    return arena_format(arena,
                        "pip install --force-reinstall 'torch==2.%u.*'%s%s --index-url "
                        "https://download.pytorch.org/whl/%s",
                        minor, machine_package(machine, "torchvision") ? " torchvision" : "",
                        machine_package(machine, "torchaudio") ? " torchaudio" : "", best->index);
}

/* The list is as in "sm_80 sm_90a compute_90". */
static bool has_code_for(const char *targets, unsigned sm) {
    for (const char *at = targets; (at = strchr(at, '_'));) {
        bool is_ptx = at > targets && at[-1] == 'e';
        char *end;
        struct image_target target = {strtoul(at + 1, &end, 10), 0};
        if (*end == 'a' || *end == 'f')
            target.suffix = *end;
        if ((is_ptx ? target_ptx_fits : target_cubin_fits)(target, sm))
            return true;
        at = end;
    }
    return false;
}

/* One card without code is only a warning beside another that has some. */
static const struct profile *find_card_without(const struct machine *machine, const char *targets,
                                               enum finding_severity *severity) {
    const struct profile *found = NULL;
    *severity = FINDING_ERROR;
    for (unsigned i = machine->driver.card_count; i--;) {
        if (has_code_for(targets, machine->driver.cards[i].capability))
            *severity = FINDING_WARNING;
        else
            found = &machine->driver.cards[i];
    }
    return found;
}

static void judge_torch(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct python_framework *torch = machine_framework(machine, "PyTorch");
    const char *version = machine_package(machine, "torch");
    unsigned built = machine->python.torch_cuda_version, driver = machine->driver.cuda_version;
    enum finding_severity severity;
    const struct profile *card =
        torch && torch->targets ? find_card_without(machine, torch->targets, &severity) : NULL;
    struct finding *finding;
    if (card) {
        finding = diagnosis_add(diagnosis, "build-card", severity, "PyTorch %s has no code for %s",
                                version, card->name);
        finding_note(finding, "it was built for %s, and the card is sm_%u", torch->targets,
                     card->capability);
        finding_note(finding, "its kernels fail with \"no kernel image is available\"");
    } else if (target_is_too_new(built, driver)) {
        finding = diagnosis_add(diagnosis, "build-newer", FINDING_ERROR,
                                "PyTorch %s is for CUDA %u, and the driver is too old for it",
                                version, built / 1000);
        finding_note(finding, "the driver supports up to CUDA %s, so PyTorch finds no card",
                     cuda_version_text(&finding->arena, driver));
    } else {
        return;
    }
    const char *command = torch_command(&finding->arena, machine);
    if (!card)
        finding_fix(finding, "%s%s%s", cuda_driver_advice(&finding->arena, built / 1000 * 1000),
                    command ? ", or " : "", command ? command : "");
    else if (command)
        finding_fix(finding, "%s", command);
    else
        finding_fix(finding, "%s, or build it from source with TORCH_CUDA_ARCH_LIST=%u.%u",
                    card->capability > torch_builds[0].newest_card
                        ? "install a newer PyTorch"
                        : "install a PyTorch from the card's own time",
                    card->capability / 10, card->capability % 10);
}

static void judge_jax(struct diagnosis *diagnosis, const struct machine *machine) {
    const struct profile *card = machine->driver.cards;
    unsigned driver = machine->driver.cuda_version;
    bool is_card_old = card->capability < PROFILE_OLDEST_COMPILABLE;
    if (!machine_package(machine, "jax-cuda13-plugin") ||
        machine_package(machine, "jax-cuda12-plugin") ||
        !(is_card_old || target_is_too_new(13000, driver)))
        return;
    static const char command[] =
        "pip uninstall jax-cuda13-plugin jax-cuda13-pjrt && pip install -U 'jax[cuda12]'";
    struct finding *finding = diagnosis_add(
        diagnosis, is_card_old ? "build-card" : "build-newer", FINDING_ERROR,
        "JAX is for CUDA 13, and %s is too old for it", is_card_old ? card->name : "the driver");
    if (is_card_old) {
        finding_note(finding, "CUDA 13 starts at sm_%u, and the card is sm_%u",
                     PROFILE_OLDEST_COMPILABLE, card->capability);
        finding_fix(finding, "%s", command);
        return;
    }
    finding_note(finding, "the driver supports up to CUDA %s",
                 cuda_version_text(&finding->arena, driver));
    finding_fix(finding, "%s%s%s", cuda_driver_advice(&finding->arena, 13000),
                driver >= 12000 ? ", or " : "", driver >= 12000 ? command : "");
}

/* NVRTC's targets are in order, and it compiles for just those. */
static void judge_compiler(struct diagnosis *diagnosis, const struct machine *machine,
                           const char *name) {
    const struct python_framework *framework = machine_framework(machine, name);
    if (!framework || !framework->targets || !strchr(framework->targets, '_'))
        return;
    const struct profile *card = machine->driver.cards;
    unsigned oldest = strtoul(strchr(framework->targets, '_') + 1, NULL, 10),
             newest = strtoul(strrchr(framework->targets, '_') + 1, NULL, 10);
    bool is_card_old = card->capability < oldest, is_cupy = string_equals(name, "CuPy");
    if (!is_card_old && card->capability / 10 <= newest / 10)
        return;
    /* A newer card may still run PTX, if the framework falls back on that. */
    struct finding *finding = diagnosis_add(
        diagnosis, "build-card", is_card_old ? FINDING_ERROR : FINDING_WARNING,
        "the NVRTC that %s uses is too %s for %s", name, is_card_old ? "new" : "old", card->name);
    finding_note(finding, "it compiles for sm_%u to sm_%u, and the card is sm_%u", oldest, newest,
                 card->capability);
    if (is_card_old && oldest >= PROFILE_OLDEST_COMPILABLE && card->capability >= 50)
        finding_fix(finding, "%s",
                    is_cupy ? "pip uninstall cupy-cuda13x && pip install 'cupy-cuda12x[ctk]'"
                            : "pip install -U 'numba-cuda[cu12]' 'cuda-bindings==12.*'");
    else if (is_card_old)
        finding_fix(finding, "use a release of %s for CUDA 11 or older", name);
    else if (oldest < PROFILE_OLDEST_COMPILABLE)
        finding_fix(finding, "pip install -U 'cuda-toolkit[nvrtc,nvcc,nvjitlink,cudart]==12.9.*'");
    else
        finding_fix(finding, "pip install -U 'cuda-toolkit[nvrtc,nvvm,nvjitlink,cudart]'");
}

void rules_judge_builds(struct diagnosis *diagnosis, const struct machine *machine) {
    if (machine->driver.stage < DRIVER_STARTED)
        return;
    judge_torch(diagnosis, machine);
    judge_jax(diagnosis, machine);
    judge_compiler(diagnosis, machine, "CuPy");
    judge_compiler(diagnosis, machine, "Numba");
}
