#include "ledger/module.h"

#include "base/heap.h"

#include <dlfcn.h>
#include <string.h>

static struct map modules; /* By handle. */

static void retire_with_context(struct context *context) {
    for (size_t i = 0; i < modules.capacity; i++) {
        struct module *module = modules.slots[i].value;
        if (module && module->context == context && !module->unloaded_at)
            module_retire(module,
                          context->destroyed_at ? context->destroyed_at : module->loaded_at);
    }
}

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
    ledger_lock();
    if (!modules.count)
        context_on_destroy(retire_with_context);
    map_put(&modules, (uintptr_t)handle, module);
    ledger_unlock();
    return module;
}

void module_add_alias(struct module *module, CUmodule handle) {
    ledger_lock();
    map_put(&modules, (uintptr_t)handle, module);
    ledger_unlock();
}

struct module *module_find(const void *handle) {
    ledger_lock();
    struct module *module = map_get(&modules, (uintptr_t)handle);
    ledger_unlock();
    return module;
}

void module_retire(struct module *module, const struct site *site) {
    ledger_lock();
    if (module->free_instrumented)
        module->free_instrumented(module);
    module->unloaded_at = site;
    allocation_retire_variables(module, site);
    if (module->ptx)
        ptx_module_free(module->ptx);
    image_free(module->image);
    image_free(module->faulty);
    module->ptx = NULL;
    module->image = module->faulty = NULL;
    ledger_unlock();
}

static struct ptx_texts *told_ptx(const struct cuwhy_image *notes) {
    size_t *lengths = HEAP_ARRAY(size_t, notes->ptx.count);
    for (size_t i = 0; i < notes->ptx.count; i++)
        lengths[i] = strlen(notes->ptx.items[i]);
    struct ptx_texts *texts = ptx_texts_copy(notes->ptx.items, lengths, notes->ptx.count);
    free(lengths);
    return texts;
}

static void parse_ptx(struct module *module, unsigned capability) {
    const struct cuwhy_image *notes = module->notes;
    struct ptx_texts *texts =
        notes && notes->ptx.count ? told_ptx(notes) : image_find_ptx(module->image, capability);
    if (!texts) {
        module->why_no_ptx = notes && notes->why_no_ptx ? notes->why_no_ptx : "it has no PTX";
        return;
    }
    struct ptx_error error;
    module->ptx = ptx_link(texts->texts, texts->lengths, texts->count, &error);
    free(texts);
    if (module->ptx) {
        ptx_lay_out_for(module->ptx, capability);
    } else {
        struct text reason = {0};
        text_format(&reason, "cuwhy cannot read its PTX (line %u: %s)", error.line, error.message);
        module->why_no_ptx = text_take(&reason);
    }
}

const struct ptx_module *module_ptx(struct module *module, CUdevice device) {
    unsigned capability = device_profile(device)->reported_capability;
    ledger_lock();
    if (!module->ptx && !module->why_no_ptx) {
        if (module->image)
            parse_ptx(module, capability);
        else
            module->why_no_ptx = "cuwhy did not see its image";
    }
    const struct ptx_module *ptx = module->ptx;
    ledger_unlock();
    return ptx;
}
