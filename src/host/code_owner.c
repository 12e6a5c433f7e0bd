/* Whose code a file is, by its path. */
#include "base/generated.h"
#include "base/heap.h"
#include "base/text.h"
#include "host/stack.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *folder;
    enum cuwhy_framework framework;
} packages[] = {
    {"/numba_cuda/", CUWHY_NUMBA}, {"/numba/", CUWHY_NUMBA},           {"/pycuda/", CUWHY_PYCUDA},
    {"/cupy/", CUWHY_CUPY},        {"/cupy_backends/", CUWHY_CUPY},    {"/cupyx/", CUWHY_CUPY},
    {"/triton/", CUWHY_TRITON},    {"/torch/", CUWHY_PYTORCH},         {"/jax/", CUWHY_JAX},
    {"/jaxlib/", CUWHY_JAX},       {"/numba_cuda_mlir/", CUWHY_NUMBA},
};

static const char *const foreign_starts[] = {"<frozen ", "/lib/", "/lib64/", "/usr/lib/",
                                             "/usr/lib64/"};
static const char *const foreign_parts[] = {
    "/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/libcudart.",
    "/libcuda.",       "/libboost_",      "/libffi",      "/libstdc++",     "/cuwhy/adapters/",
};
static const char *const libraries[] = {
    "/libcublas",   "/libcudnn",  "/libcufft", "/libcurand", "/libcusolver", "/libcusparse",
    "/libcutensor", "/libcufile", "/libcupti", "/libnccl",   "/libnpp",      "/libnv",
};

/* A user's folder may have a package's name, but it then has no __init__.py. */
static bool is_in_package(const char *path, const char *folder) {
    for (const char *at = path; (at = strstr(at, folder)); at++) {
        char marker[PATH_MAX];
        snprintf(marker, sizeof marker, "%.*s%s__init__.py", (int)(at - path), path, folder);
        if (access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

/* Triton builds it in its cache: for each kernel, or from 3.7 on once. */
static bool is_tritons_launcher(const char *path) {
    return strstr(path, "/__triton_launcher") || strstr(path, "/cuda_utils.cpython-");
}

enum cuwhy_framework site_path_framework(const char *path) {
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (is_in_package(path, packages[i].folder))
            return packages[i].framework;
    if (is_tritons_launcher(path))
        return CUWHY_TRITON;
    return path_is_generated(path) ? CUWHY_PYTORCH : CUWHY_CUDA_C;
}

bool site_path_is_library(const char *path) {
    const char *name = strrchr(path, '/');
    for (size_t i = 0; name && i < COUNT_OF(libraries); i++)
        if (string_starts_with(name, libraries[i]))
            return true;
    return false;
}

bool site_path_is_foreign(const char *path) {
    for (size_t i = 0; i < COUNT_OF(foreign_starts); i++)
        if (string_starts_with(path, foreign_starts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(foreign_parts); i++)
        if (strstr(path, foreign_parts[i]))
            return true;
    return site_path_is_library(path) || site_path_framework(path) != CUWHY_CUDA_C ||
           is_in_package(path, "/cuwhy/") || path_is_generated(path);
}

bool site_path_passes_calls_on(const char *path) {
    static const char *const bindings[] = {"/libcudart.",     "/libffi",          "/_ctypes.",
                                           "/_cffi_backend.", "/cuda/bindings/",  "/cuda/core/",
                                           "/libboost_",      "/nvmath/bindings/"};
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        if (strstr(path, bindings[i]))
            return true;
    enum cuwhy_framework framework = site_path_framework(path);
    return framework != CUWHY_CUDA_C && framework != CUWHY_PYTORCH && framework != CUWHY_JAX;
}

static bool exists_in(const char *path, size_t length, const char *name) {
    char marker[PATH_MAX];
    snprintf(marker, sizeof marker, "%.*s/%s", (int)length, path, name);
    return access(marker, F_OK) == 0;
}

/* A project's own tree can look like a prefix, but has its sources' history or its build's files.
 */
bool site_path_is_installed(const char *path) {
    static const char *const prefix_marks[] = {"conda-meta",    ".spack",    "easybuild",
                                               "lib/pkgconfig", "lib/cmake", "lib64/pkgconfig",
                                               "lib64/cmake"};
    if (!strstr(basename(path), ".so"))
        return false;
    if (site_path_is_foreign(path) || string_starts_with(path, "/usr/local/lib") ||
        string_starts_with(path, "/nix/store/"))
        return true;
    for (const char *at = path; (at = strstr(at, "/lib")); at++) {
        size_t length = (size_t)(at - path);
        if (!string_starts_with(at, "/lib/") && !string_starts_with(at, "/lib64/"))
            continue;
        if (exists_in(path, length, ".git") || exists_in(path, length, "CMakeCache.txt"))
            return false;
        for (size_t i = 0; i < COUNT_OF(prefix_marks); i++)
            if (exists_in(path, length, prefix_marks[i]))
                return true;
    }
    return false;
}
