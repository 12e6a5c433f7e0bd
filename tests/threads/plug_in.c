/* Uses CUDA from its constructor and destructor, and so under the loader's lock. */
#include "registered.h"

__attribute__((constructor)) static void construct(void) {
    register_module();
    launch_registered_kernel();
}

__attribute__((destructor)) static void destruct(void) {
    launch_registered_kernel();
    __cudaUnregisterFatBinary(registered_module);
}
