#include "doctor/machine.h"

#include "base/text.h"

void machine_gather_hardware(struct machine *machine) {
    driver_examine(&machine->driver, DRIVER_RAN_KERNEL, false);
    machine_gather_system(machine, "");
    machine_gather_follow_ups(machine);
}

void machine_free(struct machine *machine) {
    VECTOR_FREE(&machine->system.cards);
    VECTOR_FREE(&machine->system.xids);
    VECTOR_FREE(&machine->python.packages);
    VECTOR_FREE(&machine->python.frameworks);
    for (size_t i = 0; i < CACHE_COUNT; i++)
        VECTOR_FREE(&machine->caches[i].suspects);
    arena_free(&machine->arena);
}

const char *machine_package(const struct machine *machine, const char *name) {
    for (size_t i = 0; i < machine->python.packages.count; i++)
        if (string_equals(machine->python.packages.items[i].name, name))
            return machine->python.packages.items[i].version;
    return NULL;
}

const struct python_framework *machine_framework(const struct machine *machine, const char *name) {
    for (size_t i = 0; i < machine->python.frameworks.count; i++)
        if (string_equals(machine->python.frameworks.items[i].name, name))
            return &machine->python.frameworks.items[i];
    return NULL;
}
