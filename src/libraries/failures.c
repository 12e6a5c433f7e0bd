/* What is said when a call fails. */
#include "api/backend.h"
#include "base/settings.h"
#include "base/text.h"
#include "checks/library/operands.h"
#include "host/site.h"
#include "ledger/probe.h"
#include "libraries/entry.h"

#include <inttypes.h>

const char *library_find_status(const struct library *library, int status) {
    const struct library_status *each = library->statuses;
    while (each->name && each->value != status)
        each++;
    return each->name;
}

const char *library_status_name(struct finding *finding, const struct library_call *call) {
    const char *name = library_find_status(call->library, (int)call->result);
    return name ? name : arena_format(&finding->arena, "status %d", (int)call->result);
}

static void note_arguments(struct finding *finding, const struct library_call *call) {
    const struct library_signature *signature = call->entry->signature;
    struct text list = {0};
    for (uint32_t i = 0; i < signature->count; i++)
        if (signature->types[i] != TYPE_POINTER && signature->types[i] < TYPE_REAL)
            text_format(&list, "%s%s=%" PRId64, list.length ? ", " : "", signature->names[i],
                        (int64_t)call->words[i]);
    if (list.length)
        finding_note(finding, "the call has %s", list.bytes);
    text_free(&list);
}

/* Any other status follows from a call to the driver, which has its own finding. */
static struct finding *word_plain_failure(struct library_call *call) {
    int status = (int)call->result;
    if (status != call->library->invalid_value && status != call->library->not_supported)
        return NULL;
    struct finding *finding = library_finding(&call->work, FINDING_API_ERROR, "failed");
    finding->severity = FINDING_ERROR_IF_PROGRAM_FAILS;
    finding_title(finding, "%s failed with %s", call->work.name,
                  library_status_name(finding, call));
    finding_fix(finding, "compare its arguments with the rules in %s's manual",
                call->library->name);
    note_arguments(finding, call);
    return finding;
}

/* On a card whose context has failed, the call fails for that reason, whatever rule it breaks. */
static bool fits_refusal(const struct library_call *call) {
    const struct context *context = context_current();
    return call->refusal && (backend->is_virtual || !context || !context->failure_explained ||
                             (int)call->result != call->library->execution_failed);
}

void library_report_failure(struct library_call *call) {
    struct finding *finding = fits_refusal(call) ? call->refusal : NULL;
    bool is_ours = finding && finding->kind == FINDING_UNSUPPORTED;
    if (finding) {
        call->refusal = NULL;
        if (!is_ours)
            note_arguments(finding, call);
        if (call->result)
            finding_note(finding, "the program saw %s", library_status_name(finding, call));
        else
            finding_note(finding, "%s returns success all the same, and the result is undefined",
                         call->library->name);
    } else if (!cause_stands(call->work.cause)) {
        finding = word_plain_failure(call);
    }
    if (!finding)
        return;
    if (is_ours)
        channel_send_unchecked(call->work.name, "the virtual GPU cannot run it");
    else if (call->row->flags & LIBRARY_ASKS || !(settings_get()->checks & CHECK_API)) {
        finding_discard(finding);
        return;
    } else if (site_is_installed_caller(library_work_site(&call->work)))
        probe_demote(finding);
    finding_send(finding);
}
