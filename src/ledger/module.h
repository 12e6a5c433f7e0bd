/* The ledger's modules, libraries and kernels. Their records last for ever, so that a stale handle
 * and a late fault can still be named; the image and its PTX go when the module is unloaded. */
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
    const struct site *loaded_at, *_Atomic unloaded_at;
    struct image *_Atomic image; /* Null once unloaded, or if we did not see it loaded. */
    /* In its place, an invalid image that the driver accepted lazily. Its bytes are not kept. */
    struct image *_Atomic faulty;
    const char *object; /* The file name of the program or library that embeds it, or null. */
    const struct cuwhy_image *notes; /* Or null. */
    struct ptx_module *_Atomic ptx;  /* Use module_ptx(). */
    const char *_Atomic why_no_ptx;
    struct name_map kernels;          /* By symbol. This and the next are under LOCK_LEDGER. */
    struct module *older;             /* In its context. */
    struct card_kernel *card_kernels; /* Belongs to driver/card/. */
};

/* What every launch reads comes first, to share a cache line. */
struct kernel {
    struct module *module;
    const void *_Atomic recent_handle; /* Belongs to ledger/kernel.c. */
    const char *_Atomic listed_reason; /* Why it was last listed as unchecked. */
    /* These belong to driver/card/. */
    _Atomic bool survives_host_pointers, skips_arguments;
    _Atomic bool is_stock; /* PyTorch's own, or of one of NVIDIA's libraries. */
    /* These are filled by kernel_find(). */
    bool selected; /* By --kernel. */
    bool shown;    /* By --show or --dump. */
    _Atomic bool described;
    const char *name; /* The user's. */
    struct signature signature;
    struct site_frame declared; /* Its line is 0 if that is not known. */

    const char *symbol;
    const void *_Atomic alias_source;   /* Belongs to ledger/kernel.c. */
    _Atomic uint32_t readable_launches; /* How often its arguments were all readable. */
    _Atomic bool has_known_stack;       /* Belongs to checks/launch/stacks.c. */
    _Atomic bool has_checked_types;     /* Belongs to checks/outputs/types.c. */
    /* Belongs to checks/order/host_race.c. */
    _Atomic enum { SIGNALLING_UNKNOWN, NEVER_SIGNALS, MAY_SIGNAL } signalling;
    /* These belong to driver/card/ too. */
    _Atomic uint32_t replays, trails;
    struct card_kernel *_Atomic card;
};

/* On a card, as far as is known yet. */
static inline bool kernel_runs_unchecked(const struct kernel *kernel) {
    return !kernel || kernel->listed_reason || kernel->module->why_no_ptx || !kernel->selected;
}

/* Takes over the image, and copies its bytes unless they are part of a loaded object. */
struct module *module_add(void *handle, bool is_library, struct image *image,
                          const struct site *site);
/* Makes a library's CUmodule another name for it. */
void module_add_alias(struct module *module, CUmodule handle);
/* Loaded or unloaded, else null. */
struct module *module_find(const void *handle);
/* Says whether it was still loaded. */
bool module_retire(struct module *module, const struct site *site);
/* Takes one from a destroyed context's modules, or gives null. */
struct module *module_take_from(struct context *context);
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
/* Lists the kernel as unchecked. The reason must last as long as its module is loaded. */
void kernel_list_unchecked(struct kernel *kernel, const char *reason);
/* The readable name, without template arguments that would make a message too long. */
const char *kernel_short_name(struct arena *arena, const char *symbol);
/* Whether the handle is a CUkernel. */
bool kernel_is_portable(CUfunction handle);
/* The CUfunction of either kind of handle in the current context, which loads it; or null. */
CUfunction kernel_function(CUfunction handle);
/* Of either kind of handle; 0 if the back end does not answer. */
int kernel_attribute(CUfunction handle, CUdevice device, CUfunction_attribute attribute);
/* The program has set an attribute of some kernel. The second counts how often. */
void kernel_note_attribute_change(void);
uint64_t kernel_attribute_changes(void);
/* On either back end. Null if there is none. `module` may be null. */
const struct ptx_function *kernel_ptx(struct kernel *kernel, CUfunction handle, CUdevice device,
                                      const struct ptx_module **module);
/* Whether the card runs code that was not built from this PTX. Code that is tuned by __CUDA_ARCH__,
 * as CUB's is, differs between the two, and its host side launches it for the one that runs. */
bool kernel_runs_other_build(const struct kernel *kernel, CUfunction handle, CUdevice device,
                             const struct ptx_module *ptx);
/* What the cubin that this device runs says of it, or null. */
const struct cubin_kernel *kernel_cubin(const struct kernel *kernel, CUdevice device);
