/* The ledger's modules, libraries and kernels. Their records last for ever, so that a stale handle
 * and a late fault can still be named; the image and its PTX go when the module is unloaded.
 * These functions take the ledger's lock themselves. */
#pragma once

#include "image/image.h"
#include "image/signature.h"
#include "ledger/device.h"
#include "ledger/ledger.h"
#include "ledger/notes.h"
#include "ptx/ptx.h"

/* A CUmodule or a CUlibrary. */
struct module {
    void *handle;
    struct context *context; /* Null for a library, which belongs to none. */
    const struct site *loaded_at, *unloaded_at;
    struct image *image; /* Null once unloaded, or if we did not see it loaded. */
    struct image
        *faulty; /* In its place, one that the driver took without looking. Its bytes are gone. */
    const char *object; /* The file name of the program or library that embeds it, or null. */
    const struct cuwhy_image *notes; /* Or null. */
    struct name_map kernels;         /* By symbol. */
    struct ptx_module *ptx;          /* Use module_ptx(). */
    const char *why_no_ptx;
    /* These belong to driver/card/checked_launch.c. The function is called under the ledger's lock
     * when the module or its context goes, before its PTX is freed. */
    struct instrumented_module *instrumented;
    void (*free_instrumented)(struct module *module);
};

struct kernel {
    struct module *module;
    const char *symbol;
    const char *name;           /* The user's. */
    struct signature signature; /* Filled by kernel_find(). */
    bool described;
    bool selected;         /* By --kernel. */
    bool shown;            /* By --show or --dump. */
    bool listed_unchecked; /* Coverage has named it. */
    bool survives_host_pointers;
    bool goes_bare;                    /* See launch_bare(). Atomic. */
    bool signalling_known, can_signal; /* These belong to checks/order/host_race.c. */
    uint32_t readable_launches;        /* How often its arguments were all readable. Atomic. */
    uint32_t replays;
    struct instrumented_kernel *instrumented; /* Belongs to driver/card/checked_launch.c. */
};

/* Takes over the image, and copies its bytes unless they are part of a loaded object. */
struct module *module_add(void *handle, bool is_library, struct image *image,
                          const struct site *site);
/* Makes a library's CUmodule another name for it. */
void module_add_alias(struct module *module, CUmodule handle);
/* Loaded or unloaded, else null. */
struct module *module_find(const void *handle);
void module_retire(struct module *module, const struct site *site);
/* On a real GPU: the module's PTX for this device, parsed on first use. Where there is none this
 * gives null, and `why_no_ptx` says why. */
const struct ptx_module *module_ptx(struct module *module, CUdevice device);

/* Records a CUfunction, or a CUkernel if `is_portable`. */
struct kernel *kernel_add(struct module *module, const char *symbol, void *handle,
                          bool is_portable);
void kernel_add_alias(const void *known, CUfunction handle);
/* The kernel of either kind of handle, with its signature; maybe one of an unloaded module. Asks
 * the back end about a handle that the ledger lacks. Null if that fails too. */
struct kernel *kernel_find(CUfunction handle, CUdevice device);
/* For a handle that proved to be in use again, with no call of ours having seen it made. */
void kernel_forget(CUfunction handle);
/* Lists the kernel as unchecked, once. */
void kernel_list_unchecked(struct kernel *kernel, const char *reason);
/* The readable name, without template arguments that would drown a message. */
const char *kernel_short_name(struct arena *arena, const char *symbol);
/* Whether the handle is a CUkernel. */
bool kernel_is_portable(CUfunction handle);
/* Of either kind of handle; 0 if the back end does not answer. */
int kernel_attribute(CUfunction handle, CUdevice device, CUfunction_attribute attribute);
/* On either back end. Null if there is none. `module` may be null. */
const struct ptx_function *kernel_ptx(struct kernel *kernel, CUfunction handle, CUdevice device,
                                      const struct ptx_module **module);
/* Whether the card runs code that was not built from this PTX. Code that is tuned by __CUDA_ARCH__,
 * as CUB's is, differs between the two, and its host side launches it for the one that runs. */
bool kernel_runs_other_build(const struct kernel *kernel, CUfunction handle, CUdevice device,
                             const struct ptx_module *ptx);
/* What the cubin that this device runs says of it, or null. Hold the lock while using it. */
const struct cubin_kernel *kernel_cubin(const struct kernel *kernel, CUdevice device);
