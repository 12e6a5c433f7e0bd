/* A launch that is set aside, while others run in its memory. */
#pragma once

#include "exec/memory.h"

/* Zeroed until the launch is first set aside. */
struct exec_aside {
    bool is_aside;
    /* The regions that it has looked up, with the shadows of the exclusive observers. */
    VECTOR(struct held_region {
        struct exec_region *region;
        void *shadows[OBSERVER_COUNT];
    })
    held;
    /* Its own while it is aside. While it runs, those that the other launches use. */
    worker_list workers;
    void *lasting_states[OBSERVER_COUNT];
};

/* No block may be running. */
void aside_leave(struct exec_run *run);
/* Waits for the launch that is running. Does nothing for one that is not aside. */
void aside_return(struct exec_run *run);
void aside_free(struct exec_aside *aside);
