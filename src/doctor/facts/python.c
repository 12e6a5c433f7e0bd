/* The Python on PATH: its packages, and whether its frameworks can compile. */
#include "base/text.h"
#include "doctor/facts/tools.h"
#include "doctor/machine.h"
#include "report/embed.h"

#include <string.h>

EMBED_TEXT(python_facts_script, "facts/python_facts.py");

static struct tool_result ask(struct machine *machine, const char *framework) {
    const char *arguments[] = {machine->python.executable, "-B",      "-c",
                               python_facts_script,        framework, NULL};
    return tool_run(&machine->arena, arguments, 120);
}

/* The rest of the output's line that begins with this field, or null. */
static const char *find_field(struct arena *arena, const char *output, const char *field) {
    const char *found = strstr(output, arena_format(arena, "\n%s\t", field));
    if (!found)
        return NULL;
    found += strlen(field) + 2;
    return arena_substring(arena, found, strcspn(found, "\n"));
}

static void try_framework(struct machine *machine, const char *name) {
    struct arena *arena = &machine->arena;
    struct tool_result result = ask(machine, name);
    const char *error = find_field(arena, result.output, "failed");
    if (!error && result.status)
        error = arena_format(arena, "Python ended with status %d", result.status);
    VECTOR_PUSH(
        &machine->python.frameworks,
        (struct python_framework){name, error, find_field(arena, result.output, "targets")});
}

void machine_gather_python(struct machine *machine, bool try_frameworks) {
    struct python_facts *python = &machine->python;
    if (!python->executable)
        python->executable = tool_find(&machine->arena, "python");
    if (!python->executable)
        python->executable = tool_find(&machine->arena, "python3");
    if (!python->executable)
        return;
    bool has_cupy = false;
    for (char *rest = ask(machine, NULL).output, *line; (line = strsep(&rest, "\n"));) {
        const char *kind = strsep(&line, "\t"), *name = strsep(&line, "\t");
        if (string_equals(kind, "python"))
            python->version = name;
        if (string_equals(kind, "torch-cuda") && name)
            python->torch_cuda_version = strtoul(name, NULL, 10);
        if (!string_equals(kind, "package") || !line || machine_package(machine, name))
            continue;
        VECTOR_PUSH(&python->packages, (struct python_package){name, line});
        has_cupy |= string_equals(name, "cupy") || string_starts_with(name, "cupy-cuda");
    }
    if (!try_frameworks)
        return;
    if (python->torch_cuda_version)
        try_framework(machine, "PyTorch");
    if (machine_package(machine, "numba-cuda"))
        try_framework(machine, "Numba");
    if (has_cupy)
        try_framework(machine, "CuPy");
}
