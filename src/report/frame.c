#include "report/frame.h"

#include "base/generated.h"
#include "base/heap.h"
#include "base/toolkit_header.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define MATCHES(string, patterns) matches_any(string, patterns, COUNT_OF(patterns))

static const char *const framework_packages[] = {
    "numba/*",    "numba_cuda*", "_numba_cuda*", "llvmlite/*",    "cuda/*",          "nvidia/*",
    "pycuda/*",   "pytools/*",   "cupy/*",       "cupyx/*",       "cupy_backends/*", "triton/*",
    "torch/*",    "jax/*",       "jaxlib/*",     "jax_plugins/*", "numpy/*",         "cuwhy/*",
    "_pytest/*",  "pytest/*",    "pluggy/*",     "xdist/*",       "execnet/*",       "IPython/*",
    "ipykernel*", "traitlets/*", "tornado/*",
};

static const char *const foreign_sources[] = {
    "/usr/include/*",
    "/usr/lib/*",
    "/usr/local/cuda*/include/*",
    "/opt/cuda*/include/*",
    "*/targets/*-linux/include/*",
    "*/nvidia/cu1[0-9]/*",
    "*/include/c++/*",
    "*/include/cccl/*",
    "*/include/crt/*",
    "*/include/thrust/*",
    "*/include/cub/*",
    "*/include/cuda_runtime.h",
    "*/include/sm_[0-9]*_*.hpp",
    "*/lib/gcc/*",
    "*/lib*/python3.[0-9]*/*",
    "*/python/cuwhy/*.py",
    "*.cudafe1.*",
    "<frozen *>",
};

static const char *const foreign_objects[] = {
    "*/libcuda.so*",   "*/libcudart.so*", "*/libcublas*",    "*/libcudnn*",    "*/libcufft*",
    "*/libcurand*",    "*/libcusolver*",  "*/libcusparse*",  "*/libnccl*",     "*/libnvrtc*",
    "*/libnvJitLink*", "*/libc.so*",      "*/libstdc++.so*", "*/libgomp*",     "*/libffi*",
    "*/ld-linux*",     "*/libpython3*",   "*/bin/python",    "*/bin/python3*", "*/lib-dynload/*",
};

static const char *const system_objects[] = {"/usr/lib*", "/lib/*", "/lib64/*"};

/* What nvcc generates, and a statically linked runtime, lie inside the user's own executable. */
static const char *const generated_functions[] = {
    "__device_stub_*", "__wrapper__device_stub_*",
    "__cuda*",         "__nv_*",
    "__sti____cuda*",  "libcudart_static_*",
    "_start",          "__libc_*",
    "__Pyx_*",         "__pyx_pw_*",
};

/* Used only for frames with no file, since the user may have a cudaCheck() of their own. */
static const char *const library_functions[] = {"cuda[A-Z]*", "cudart::*", "thrust::*",   "cub::*",
                                                "std::*",     "cuda::*",   "__gnu_cxx::*"};

static bool matches_any(const char *string, const char *const *patterns, size_t count) {
    for (size_t i = 0; string && i < count; i++)
        if (fnmatch(patterns[i], string, 0) == 0)
            return true;
    return false;
}

const char *frame_path_below_packages(const char *path) {
    static const char *const folders[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *found = strstr(path, folders[i]);
        if (found)
            return found + strlen(folders[i]);
    }
    return NULL;
}

static enum frame_owner package_owner(const char *inside) {
    /* A framework's own tests use it as a user would. */
    bool foreign = MATCHES(inside, framework_packages) && !strstr(inside, "/tests/");
    return foreign ? FRAME_FOREIGN : FRAME_INSTALLED;
}

static enum frame_owner source_owner(const char *path) {
    const char *inside = frame_path_below_packages(path);
    if (inside)
        return package_owner(inside);
    if (MATCHES(path, foreign_sources) || path_is_generated(path) || path_is_toolkit_header(path))
        return FRAME_FOREIGN;
    bool has_no_file = path[0] == '<' && !string_starts_with(path, "<ipython-input");
    bool is_console_script = strstr(path, "/bin/") && !strchr(basename(path), '.');
    return has_no_file || is_console_script ? FRAME_LAUNCHER : FRAME_USER;
}

static enum frame_owner object_owner(const char *path) {
    if (MATCHES(path, foreign_objects))
        return FRAME_FOREIGN;
    const char *inside = frame_path_below_packages(path);
    if (inside)
        return package_owner(inside);
    return MATCHES(path, system_objects) ? FRAME_FOREIGN : FRAME_USER;
}

bool frame_object_is_foreign(const char *path) {
    return object_owner(path) == FRAME_FOREIGN;
}

enum frame_owner frame_find_owner(const struct report_frame *frame) {
    if (frame->object &&
        (frame_object_is_foreign(frame->object) || MATCHES(frame->function, generated_functions)))
        return FRAME_FOREIGN;
    if (frame->file)
        return source_owner(frame->file);
    if (MATCHES(frame->function, library_functions) || !frame_is_known(frame))
        return FRAME_FOREIGN;
    return frame->object ? object_owner(frame->object) : FRAME_USER;
}

void frame_describe(struct text *text, const struct report_frame *frame) {
    if (frame->line)
        text_format(text, "%s:%" PRIu32, frame->file, frame->line);
    else if (frame->function && frame->object)
        text_format(text, "%s() in %s", frame->function, basename(frame->object));
    else if (frame->function)
        text_format(text, "%s()", frame->function);
    else
        text_add(text, frame->object ? basename(frame->object) : "an unknown line");
}

void frame_describe_under(struct text *text, const struct report_frame *frame,
                          const struct report_frame *heading) {
    struct report_frame shown = *frame;
    if (frame->line && heading && heading->line && string_equals(frame->file, heading->file))
        shown.file = basename(frame->file);
    frame_describe(text, &shown);
}
