/* library PATH [FUNCTION]: loads one of NVIDIA's libraries, and has the function make a handle. */
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_LAZY), *handle;
    if (!library || count < 3)
        return !library;
    int (*create)(void **) = dlsym(library, arguments[2]);
    return create(&handle) != 0;
}
