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

static void try_framework(struct machine *machine, const char *name) {
    static const char mark[] = "\nfailed\t";
    struct tool_result result = ask(machine, name);
    char *error = strstr(result.output, mark);
    if (error) {
        error += strlen(mark);
        error[strcspn(error, "\n")] = 0;
    } else if (result.status) {
        error = arena_format(&machine->arena, "Python ended with status %d", result.status);
    }
    VECTOR_PUSH(&machine->python.frameworks, (struct python_framework){name, error});
}

void machine_gather_python(struct machine *machine) {
    struct python_facts *python = &machine->python;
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
        if (!string_equals(kind, "package") || !line || machine_package(machine, name))
            continue;
        VECTOR_PUSH(&python->packages, (struct python_package){name, line});
        has_cupy |= string_equals(name, "cupy") || string_starts_with(name, "cupy-cuda");
    }
    if (machine_package(machine, "numba-cuda"))
        try_framework(machine, "Numba");
    if (has_cupy)
        try_framework(machine, "CuPy");
}
