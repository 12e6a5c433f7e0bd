/* probing_user SCENARIO STATUS: calls probing_library.c, and exits with the status. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

void ask_before_start(void), free_own_memory_twice(void), time_own_event(void);
void free_inside(CUdeviceptr memory), time_event(CUevent event), fill_own_memory_too_far(void);

static void launch(void) {
    CUmodule module;
    CUfunction kernel;
    cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                              ".visible .entry nothing() { ret; }\n");
    cuModuleGetFunction(&kernel, module, "nothing");
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

#define SCENARIO(name) if (!strcmp(arguments[1], name))

int main(int count, char **arguments) {
    CUcontext context;
    CUdeviceptr memory;
    CUevent event;
    SCENARIO("not-started")
        ask_before_start(); // BLAME not-started
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&memory, 64);
    cuEventCreate(&event, 0);
    SCENARIO("own-memory")
        free_own_memory_twice(); // BLAME own-memory
    SCENARIO("own-event")
        time_own_event(); // BLAME own-event
    SCENARIO("users-memory")
        free_inside(memory); // BLAME users-memory
    SCENARIO("users-event")
        time_event(event); // BLAME users-event
    SCENARIO("lost-work")
        fill_own_memory_too_far(); // BLAME lost-work
    SCENARIO("recovered") {
        time_own_event();
        launch();
    }
    return atoi(arguments[2]);
}
