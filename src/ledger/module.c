#include "ledger/module.h"

#include "base/heap.h"
#include "host/lock.h"
#include "ptx/asserted_indices.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

static struct map modules; /* By handle. */

struct module *module_add(void *handle, bool is_library, struct image *image,
                          const struct site *site) {
    struct module *module = HEAP_NEW(struct module);
    module->handle = handle;
    module->context = is_library ? NULL : context_current();
    module->loaded_at = site;
    if (image && image->problem == IMAGE_SOUND) {
        /* A library's fatbins run to hundreds of megabytes: neither copy nor hash those. */
        Dl_info object;
        bool is_static = image->kind == IMAGE_FATBIN && dladdr(image->bytes, &object);
        if (is_static)
            module->object = heap_string(basename(object.dli_fname));
        else
            image_own(image);
        module->image = image;
        module->notes = is_static ? NULL : notes_find_image(image->bytes, image->size);
    } else {
        module->faulty = image;
    }
    LOCKED(LOCK_LEDGER);
    if (module->context) {
        module->older = module->context->modules;
        module->context->modules = module;
    }
    map_put(&modules, (uintptr_t)handle, module);
    return module;
}

void module_add_alias(struct module *module, CUmodule handle) {
    LOCKED(LOCK_LEDGER);
    map_put(&modules, (uintptr_t)handle, module);
}

struct module *module_find(const void *handle) {
    LOCKED(LOCK_LEDGER);
    return map_get(&modules, (uintptr_t)handle);
}

struct module *module_take_from(struct context *context) {
    LOCKED(LOCK_LEDGER);
    struct module *module = context->modules;
    if (module)
        context->modules = module->older;
    return module;
}

static void destroy_image(void *image) {
    image_free(image);
}

static void destroy_ptx(void *ptx) {
    ptx_module_free(ptx);
}

bool module_retire(struct module *module, const struct site *site) {
    const struct site *loaded = NULL;
    if (!atomic_compare_exchange_strong(&module->unloaded_at, &loaded, site))
        return false;
    allocation_retire_variables(module, site);
    LOCKED(LOCK_LEDGER);
    pin_retire(atomic_exchange(&module->ptx, NULL), destroy_ptx);
    pin_retire(atomic_exchange(&module->image, NULL), destroy_image);
    pin_retire(atomic_exchange(&module->faulty, NULL), destroy_image);
    return true;
}

/* Several threads may do this at once. The result of the first to finish is kept. */
static void parse_ptx(struct module *module, struct image *image, unsigned capability) {
    const struct cuwhy_image *notes = module->notes;
    struct ptx_texts *texts = known_ptx_texts(notes ? notes->ptx : NULL);
    if (!texts)
        texts = image_find_ptx(image, capability);
    if (!texts) {
        module->why_no_ptx = notes && notes->why_no_ptx ? notes->why_no_ptx : "it has no PTX";
        return;
    }
    struct ptx_error error;
    struct ptx_module *ptx =
                          ptx_link_for_checks(texts->texts, texts->lengths, texts->count, &error),
                      *none = NULL;
    free(texts);
    if (ptx)
        ptx_lay_out_for(ptx, capability);
    if (!ptx) {
        struct text reason = {0};
        text_format(&reason, "cuwhy cannot read its PTX (line %u: %s)", error.line, error.message);
        module->why_no_ptx = text_take(&reason);
    } else if (!atomic_compare_exchange_strong(&module->ptx, &none, ptx)) {
        ptx_module_free(ptx);
    }
}

const struct ptx_module *module_ptx(struct module *module, CUdevice device) {
    lock_assert_none();
    if (module->ptx || module->why_no_ptx)
        return module->ptx;
    struct image *image = module->image;
    if (image)
        parse_ptx(module, image, device_profile(device)->reported_capability);
    else
        module->why_no_ptx = "cuwhy did not see its image";
    return module->ptx;
}
