/* The checks that watch a launch, by number. events.h says what they are told. */
#pragma once

enum observer_id {
#define OBSERVER(name, ...) OBSERVER_##name,
#include "ptx/faults.def"
    OBSERVER_COUNT
};

struct backing;
struct exec_memory;

/* Each observer frees what it has kept there. */
void observers_free_shadows(struct backing *backing);
void observers_free_lasting_states(struct exec_memory *memory);
