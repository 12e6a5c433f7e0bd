/* Loaded code: images, their modules in each context, and functions. */
#pragma once

#include "image/image.h"
#include "vgpu/core/core.h"

/* An image that the card accepts. Its cubin, if one fits, says which kernels there are and what
 * they need; its PTX is what runs, and is parsed only when something needs it. */
struct code {
    unsigned references;
    struct image *image;
    struct image_part *part;            /* What a card would load. */
    struct ptx_texts *texts;            /* Known from elsewhere, or null. */
    _Atomic bool parsed;                /* The next three are then constant. */
    struct ptx_module *ptx;             /* Null if there is none, or it is bad. */
    struct ptx_error error;             /* Has a message if it is bad. */
    uint32_t constant_size;             /* Of the PTX's constant variables. */
    struct ptx_module *cubin_variables; /* Null until needed, and wherever there is PTX. */
    struct map managed; /* Addresses of managed variables by id: all contexts share them. */
};

/* Where a load's or a link's errors go. */
struct jit_log {
    char *errors;
    size_t errors_size;
    void **errors_written;
};

CUresult vgpu_jit_log_open(struct jit_log *log, unsigned count, const CUjit_option *options,
                           void **values);
/* `log` may be null. */
void vgpu_jit_log_error(const struct jit_log *log, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Logs why PTX was refused, and returns the code for that. */
CUresult vgpu_jit_refuse(const struct jit_log *log, const struct ptx_error *error);
/* The whole file with a NUL after it, or CUDA_ERROR_FILE_NOT_FOUND. Lets go. */
CUresult vgpu_read_file(const char *path, struct text *content);
/* image_open(), or image_open_pointer() if the size is SIZE_MAX. Lets go. */
struct image *vgpu_image_open(const void *bytes, size_t size);

/* The part that a card would load, or its reason for refusing the image. */
CUresult vgpu_code_choose(struct image *image, const struct jit_log *log, struct image_part **part);
/* Takes the image, whatever the result. Lets go. */
CUresult vgpu_code_load(struct image *image, bool borrows, const struct jit_log *log,
                        struct code **code);

void vgpu_code_release(struct code *code);
/* The PTX that is known to stand for a cubin, to free(), or null. */
struct ptx_texts *vgpu_known_ptx(struct image_part *part);
/* Null if there is none that we can read. These three step aside on first use. */
const struct ptx_module *vgpu_code_ptx(struct code *code);
const struct cubin *vgpu_code_cubin(struct code *code);
/* The PTX, or else a module of the cubin's variables alone. */
const struct ptx_module *vgpu_code_variables(struct code *code);
/* vgpu_code_ptx() for a caller that holds a reference and no lock. It waits for no kernel. */
const struct ptx_module *vgpu_code_ptx_unlocked(struct code *code);
/* Borrows from the cubin. Null if that is damaged. */
struct ptx_module *vgpu_cubin_variables(const struct cubin *cubin);
/* Says why `name`, a kernel or a variable, cannot be had. */
CUresult vgpu_code_lacks_ptx(const struct code *code, const char *name);
/* The error for a name that was not found, which may be our parser's fault. */
CUresult vgpu_code_missing(const struct code *code, const char *name);

/* What a card knows about a kernel. */
struct kernel_facts {
    const char *name;
    struct profile_kernel needs;
    uint32_t local_size, constant_size;
    unsigned ptx_target, binary_target;
    uint32_t parameter_size, parameter_count;
    struct cubin_parameter *parameters; /* To free(). */
};

bool vgpu_code_describe(struct code *code, const char *name, struct kernel_facts *facts);
/* Gives up to `capacity` kernels' names, and returns how many there are. */
size_t vgpu_code_list(struct code *code, const char **names, size_t capacity);

/* Code with its variables in one context. A launch in a graph keeps this alive past its module. */
struct vgpu_program {
    unsigned references;
    struct code *code;
    struct vgpu_context *context;
    struct exec_module *executable;     /* Null until a variable or a launch needs it. */
    const struct ptx_module *variables; /* Likewise. */
    uint64_t *addresses;                /* By variable id. */
    bool unloaded;
};

/* vgpu_code_variables() must not be null. */
CUresult vgpu_program_prepare(struct vgpu_program *program);
void vgpu_program_release(struct vgpu_program *program);

struct function;

struct vgpu_module {
    struct vgpu_object object;
    struct vgpu_program *program;
    struct name_map functions;
    bool in_library;
};

struct vgpu_module *vgpu_module_create(struct code *code, struct vgpu_context *context);
struct vgpu_module *vgpu_module(CUmodule handle);
CUresult vgpu_module_function(struct vgpu_module *module, const char *name,
                              struct function **function);

/* What cuFuncSetAttribute can change. */
struct function_settings {
    int values[CU_FUNC_ATTRIBUTE_MAX];
    uint32_t given; /* A bit for each. */
};

struct function {
    struct vgpu_object object;
    struct vgpu_module *module;
    struct kernel_facts facts;
    const struct ptx_function *ptx; /* Null until needed. */
    struct function_settings settings;
    struct vgpu_kernel *kernel; /* In a library: its settings apply where ours are not given. */
    /* For the launch calls from before cuLaunchKernel. */
    uint32_t block[3], dynamic_shared_size, argument_size;
    uint8_t *arguments;
};

struct vgpu_kernel {
    struct vgpu_object object;
    struct code_library *library;
    struct kernel_facts facts;
    struct function_settings *settings; /* By device. */
};

extern const struct object_type vgpu_function_type;

struct vgpu_kernel *vgpu_kernel(CUkernel handle);
struct code *vgpu_kernel_code(const struct vgpu_kernel *kernel);
CUresult vgpu_kernel_function(struct vgpu_kernel *kernel, struct vgpu_context *context,
                              struct function **function);
/* A CUfunction, or a CUkernel's function in the context (the current one if that is null). */
CUresult vgpu_function(CUfunction handle, struct vgpu_context *context, struct function **function);
/* With its settings applied. */
struct profile_kernel vgpu_function_needs(const struct function *function);
int vgpu_function_setting(const struct function *function, CUfunction_attribute attribute);
