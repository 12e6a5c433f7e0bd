#include "channel/python.h"

#include "base/heap.h"
#include "channel/discovery.h"

#include <string.h>

/* All are in CPython's stable ABI, and null in any other program. */
#define FROM_PYTHON __attribute__((weak, visibility("default")))
FROM_PYTHON int Py_IsInitialized(void);
FROM_PYTHON int Py_AddPendingCall(int (*function)(void *), void *argument);
FROM_PYTHON void *PyImport_GetModuleDict(void);
FROM_PYTHON void *PyDict_GetItemString(void *dictionary, const char *key);

#define BOOTSTRAP "python/cuwhy/bootstrap"

void python_restore_environment(const struct wire_shared *shared) {
    if (!Py_IsInitialized || Py_IsInitialized())
        return;
    const char *theirs = getenv("PYTHONPATH");
    struct text path = {0};
    if (!(theirs && strstr(theirs, BOOTSTRAP)) && discovery_installed_path(&path, BOOTSTRAP)) {
        if (theirs && *theirs)
            text_format(&path, ":%s", theirs);
        setenv("PYTHONPATH", path.bytes, true);
    }
    text_free(&path);
    for (const char *each = shared->variables; *each; each += strlen(each) + 1) {
        char *name = heap_string(each), *value = name;
        strsep(&value, "=");
        setenv(name, value ? value : "", false);
        free(name);
    }
    setenv(WIRE_FOLDER_VARIABLE, shared->folder, false);
}

static int look_for_frameworks(void *unused) {
    static const char *const frameworks[] = {"numba.cuda", "numba_cuda_mlir", "pycuda",
                                             "cupy",       "triton",          "torch"};
    (void)unused;
    void *modules = PyImport_GetModuleDict();
    if (PyDict_GetItemString(modules, "cuwhy.adapters"))
        return 0;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        if (!PyDict_GetItemString(modules, frameworks[i]))
            continue;
        struct text reason = {0};
        text_format(
            &reason,
            "the one for %s did not start, so kernels lack PTX, lines and bounds; use "
            "Python 3.10 or later without -I, -E or -S, and pass on LD_PRELOAD or PYTHONPATH",
            frameworks[i]);
        channel_give_up("adapter", reason.bytes);
        text_free(&reason);
    }
    return 0;
}

/* The calling thread may not hold the GIL, and must not wait for it. */
void python_check_adapters(void) {
    if (Py_IsInitialized && Py_IsInitialized())
        Py_AddPendingCall(look_for_frameworks, NULL);
}
