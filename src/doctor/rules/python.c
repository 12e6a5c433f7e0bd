/* Whether the Python environment's CUDA packages fit together. Libraries of CUDA 12 and 13 have
 * different names and folders, so merely having both is harmless. */
#include "base/heap.h"
#include "base/text.h"
#include "doctor/rules/rules.h"

#include <string.h>

static unsigned major_of(const char *version) {
    return version ? strtoul(version, NULL, 10) : 0;
}

static bool fails(const struct machine *machine, const char *name) {
    const struct python_framework *framework = machine_framework(machine, name);
    return framework && framework->error;
}

/* Each pair installs the same files. Whichever came last may well serve, as on Google Colab, so a
 * pair is blamed only for a framework that fails. Returns whether one was. */
static bool overwritten(struct diagnosis *diagnosis, const struct machine *machine,
                        const char *name) {
    static const struct package_pair {
        const char *framework, *word, *packages[2];
    } pairs[] = {
        {"CuPy", "", {"cupy-cuda12x", "cupy-cuda13x"}},
        {"PyTorch", "cudnn", {"nvidia-cudnn-cu12", "nvidia-cudnn-cu13"}},
        {"PyTorch", "cusparselt", {"nvidia-cusparselt-cu12", "nvidia-cusparselt-cu13"}},
        {"PyTorch", "nccl", {"nvidia-nccl-cu12", "nvidia-nccl-cu13"}},
        {"PyTorch", "nvshmem", {"nvidia-nvshmem-cu12", "nvidia-nvshmem-cu13"}},
    };
    for (const struct package_pair *pair = pairs; pair < pairs + COUNT_OF(pairs); pair++) {
        const char *first = pair->packages[0], *second = pair->packages[1];
        if (!string_equals(pair->framework, name) || !fails(machine, name) ||
            !machine_package(machine, first) || !machine_package(machine, second) ||
            !strcasestr(machine_framework(machine, name)->error, pair->word))
            continue;
        struct finding *finding = diagnosis_add(diagnosis, "mixed-packages", FINDING_ERROR,
                                                "%s and %s are both installed", first, second);
        finding_note(
            finding,
            "they hold the same files for CUDA 12 and 13, so one has overwritten the other");
        finding_note(finding, "%s fails: %s", name, machine_framework(machine, name)->error);
        finding_fix(finding, "pip uninstall %s %s, then install only the one that you need", first,
                    second);
        return true;
    }
    return false;
}

static void cannot_import_torch(struct diagnosis *diagnosis, const struct machine *machine) {
    if (!fails(machine, "PyTorch") || overwritten(diagnosis, machine, "PyTorch"))
        return;
    struct finding *finding =
        diagnosis_add(diagnosis, "framework", FINDING_ERROR, "PyTorch cannot be imported");
    finding_note(finding, "%s", machine_framework(machine, "PyTorch")->error);
    finding_fix(finding,
                "if LD_LIBRARY_PATH has another CUDA's libraries, take them out; otherwise "
                "install PyTorch again, with pip's --force-reinstall");
}

/* A package that is built for one major version of CUDA. */
struct cuda_package {
    const char *name;
    unsigned major;
    const char *spelling[2]; /* For pip, for CUDA 12 and for 13. */
    const char *framework;   /* The one that fails with it. */
};

static bool lacks_compiler(struct diagnosis *diagnosis, const struct machine *machine,
                           const struct cuda_package *client) {
    bool has_12 = machine_package(machine, "nvidia-cuda-nvrtc-cu12");
    bool has_13 = major_of(machine_package(machine, "nvidia-cuda-nvrtc")) == 13;
    unsigned other = has_12 ? 12 : 13;
    if (has_12 == has_13 || client->major == other ||
        machine->toolkit.version / 1000 == client->major)
        return false;
    /* The libraries may come from elsewhere, and a kernel that compiled proves it. */
    for (size_t i = 0; i < machine->python.frameworks.count; i++) {
        const struct python_framework *framework = &machine->python.frameworks.items[i];
        if (!framework->error || !string_equals(framework->name, client->framework))
            continue;
        struct finding *finding =
            diagnosis_add(diagnosis, "mixed-packages", FINDING_ERROR,
                          "%s is for CUDA %u, and the installed libraries are for CUDA %u",
                          client->name, client->major, other);
        finding_note(finding, "%s cannot compile a kernel: %s", framework->name, framework->error);
        finding_fix(finding, "pip uninstall %s && pip install %s", client->name,
                    client->spelling[other - 12]);
        return true;
    }
    return false;
}

static void newer_than_driver(struct diagnosis *diagnosis, const struct machine *machine,
                              const struct cuda_package *client) {
    unsigned driver = machine->driver.cuda_version;
    if (machine->driver.stage < DRIVER_STARTED || !driver || client->major <= driver / 1000)
        return;
    struct finding *finding = diagnosis_add(diagnosis, "package-newer", FINDING_ERROR,
                                            "%s is for CUDA %u, which is newer than the driver",
                                            client->name, client->major);
    finding_note(finding, "the driver supports up to CUDA %s",
                 cuda_version_text(&finding->arena, driver));
    finding_fix(finding, "update the driver to %u or later%s",
                cuda_driver_series(client->major * 1000),
                driver / 1000 == 12
                    ? arena_format(&finding->arena, ", or pip uninstall %s && pip install %s",
                                   client->name, client->spelling[0])
                    : "");
}

static void cannot_compile(struct diagnosis *diagnosis, const struct machine *machine,
                           const struct python_framework *framework) {
    struct finding *finding = diagnosis_add(diagnosis, "framework", FINDING_ERROR,
                                            "%s cannot compile a kernel", framework->name);
    finding_note(finding, "%s", framework->error);
    const char *numpy = machine_package(machine, "numpy");
    bool is_numba = string_equals(framework->name, "Numba");
    unsigned major = major_of(machine_package(machine, "cuda-bindings")) == 12 ||
                             machine_package(machine, "cupy-cuda12x")
                         ? 12
                         : 13;
    if (numpy &&
        (strcasestr(framework->error, "module 'numpy") || strstr(framework->error, "NumPy"))) {
        /* NumPy removes names only at a minor release. */
        const char *minor = strchr(numpy, '.');
        int length = (int)(minor ? minor + 1 + strspn(minor + 1, "0123456789") - numpy : 0);
        finding_note(finding, "NumPy is %s, which this version of %s does not work with", numpy,
                     framework->name);
        finding_fix(finding, "pip install 'numpy<%.*s', until %s has a release for it", length,
                    numpy, framework->name);
    } else if (is_numba) {
        finding_fix(finding,
                    "pip install -U 'numba-cuda[cu%u]', which brings the libraries that it needs",
                    major);
    } else {
        finding_fix(finding,
                    "pip install -U 'cupy-cuda%ux[ctk]', which brings the libraries that it needs",
                    major);
    }
}

void rules_judge_python(struct diagnosis *diagnosis, const struct machine *machine) {
    unsigned cupy = machine_package(machine, "cupy-cuda13x")   ? 13
                    : machine_package(machine, "cupy-cuda12x") ? 12
                                                               : 0;
    unsigned bindings = major_of(machine_package(machine, "cuda-bindings"));
    const struct cuda_package clients[] = {
        {cupy == 12 ? "cupy-cuda12x" : "cupy-cuda13x",
         cupy,
         {"cupy-cuda12x", "cupy-cuda13x"},
         "CuPy"},
        {"cuda-bindings", bindings, {"'cuda-bindings==12.*'", "'cuda-bindings==13.*'"}, "Numba"},
    };
    cannot_import_torch(diagnosis, machine);
    bool is_mixed = overwritten(diagnosis, machine, "CuPy");
    for (const struct cuda_package *client = clients; client < clients + COUNT_OF(clients);
         client++) {
        bool is_explained = is_mixed && string_equals(client->framework, "CuPy");
        if (client->major && !is_explained) {
            is_explained = lacks_compiler(diagnosis, machine, client);
            newer_than_driver(diagnosis, machine, client);
        }
        for (size_t i = 0; !is_explained && i < machine->python.frameworks.count; i++) {
            const struct python_framework *framework = &machine->python.frameworks.items[i];
            if (framework->error && string_equals(framework->name, client->framework))
                cannot_compile(diagnosis, machine, framework);
        }
    }
}
