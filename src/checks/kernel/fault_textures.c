/* A texture or surface object that has ended, or whose memory has. */
#include "checks/kernel/fault_wording.h"
#include "checks/wording/wording.h"
#include "ledger/textures.h"

#include <inttypes.h>

static void word_context(const struct fault_report *report, const struct texture *texture,
                         const char *noun) {
    struct finding *finding = report->finding;
    const char *end = wording_context_end(texture->context);
    finding->kind = FINDING_CONTEXT;
    finding_title(finding, "%s uses a %s whose context has been destroyed", report->kernel, noun);
    finding_note(finding, "%s at %s destroyed the context, with all that it held", end,
                 finding_place(finding, "destruction", texture->context->destroyed_at));
    finding_fix(finding, "finish with it before %s, or create it again afterwards", end);
}

static void word_destroyed(const struct fault_report *report, const struct texture *texture,
                           const char *noun) {
    struct finding *finding = report->finding;
    finding_title(finding, "%s uses a %s object that was already destroyed", report->kernel, noun);
    finding_note(finding, "it was destroyed at %s",
                 finding_place(finding, "destruction", texture->record.destroyed_at));
    finding_fix(finding, "%s", SPELL_FOR(report->launch, PHRASE_KEEP_TEXTURE));
}

static void word_freed_array(const struct fault_report *report, const struct array *array,
                             const char *noun) {
    struct finding *finding = report->finding;
    finding_title(finding, "%s uses a %s whose array was already freed", report->kernel, noun);
    const char *freed = finding_place(finding, "free", array->record.destroyed_at);
    finding_note(finding, "the array was allocated at %s and freed at %s",
                 finding_place(finding, "allocation", array->record.created_at), freed);
    finding_fix(finding, "a %s does not keep its array alive: free the array after its last use",
                noun);
}

static void word_freed_memory(const struct fault_report *report, struct allocation *allocation) {
    struct finding *finding = report->finding;
    finding->kind = wording_freed_kind(allocation);
    finding_title(finding, "%s uses a texture whose memory was already freed", report->kernel);
    wording_freed(finding, allocation);
    *wording_freed_mark(allocation) = cause_of(finding);
}

/* False if the ledger shows nothing of it to have ended. */
static bool word_ended(const struct fault_report *report, const struct texture *texture) {
    const char *noun = texture->is_surface ? "surface" : "texture";
    const struct array *array = texture_array(texture);
    struct allocation *allocation = texture_allocation(texture);
    struct finding *finding = report->finding;
    finding->kind = FINDING_USE_AFTER_FREE;
    if (texture->record.destroyed_at)
        word_destroyed(report, texture, noun);
    else if (texture->context && texture->context->destroyed)
        word_context(report, texture, noun);
    else if (array && array->record.destroyed_at)
        word_freed_array(report, array, noun);
    else if (allocation && allocation->freed_at)
        word_freed_memory(report, allocation);
    else
        return false;
    finding_note(finding, "the %s was created at %s; %s", noun,
                 finding_place(finding, "creation", texture->record.created_at),
                 fault_launch(report));
    return true;
}

/* Only the virtual GPU raises this fault, and it never gives a number out twice. */
void fault_word_texture(struct fault_report *report) {
    struct finding *finding = report->finding;
    uint64_t handle = report->fault->access.address;
    const struct texture *texture = texture_find(handle);
    fault_place(report, "access", &report->fault->access);
    if (texture && word_ended(report, texture))
        return;
    finding->kind = FINDING_OUT_OF_BOUNDS;
    finding_title(finding, "%s is stopped by a handle that is not a live texture or surface object",
                  report->kernel);
    finding_note(finding, "the handle is %#" PRIx64 "; %s", handle, fault_launch(report));
    finding_fix(finding,
                "pass the object that its creation gave, while it is not yet destroyed and "
                "its memory is not yet freed");
}
