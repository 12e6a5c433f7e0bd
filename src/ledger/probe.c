#include "ledger/probe.h"

#include "api/effects.h"
#include "base/text.h"
#include "channel/channel.h"
#include "host/site.h"
#include "ledger/module.h"

#include <stdatomic.h>

static const char probe_key[] = "probe";
static _Atomic uint32_t pending_kinds; /* A bit for each kind of finding that a probe has raised. */
_Static_assert(FINDING_KIND_COUNT < 32, "a bit for each kind");

static VECTOR(uint64_t) pending_causes; /* Of those findings, under LOCK_LEDGER. */

/* Where the object that an argument names was made; null if that is unknown. */
static const struct site *maker_of(const char *type, uint64_t value) {
    if (string_equals(type, "CUdeviceptr") || string_equals(type, "void*")) {
        const struct allocation *allocation = allocation_or_block_at(value);
        return allocation ? allocation->allocated_at : NULL;
    }
    if (string_equals(type, "CUmodule") || string_equals(type, "CUlibrary")) {
        const struct module *module = module_find((const void *)value);
        return module ? module->loaded_at : NULL;
    }
    const struct stream *stream =
        string_equals(type, "CUstream") ? stream_find((CUstream)value) : NULL;
    const struct event *event = string_equals(type, "CUevent") ? event_find((CUevent)value) : NULL;
    return stream ? stream->record.created_at : event ? event->record.created_at : NULL;
}

bool probe_is_libraries_own(struct call *call) {
    /* A refused launch or copy, or a broken capture, loses work whoever made the call. */
    enum api_effect effect = api_effect_of(call->id);
    if (call->blames_earlier_work || effect == EFFECT_LAUNCHES || effect == EFFECT_COPIES ||
        (call->result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
         call->result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) ||
        !site_is_installed_caller(call_site(call)))
        return false;
    const struct api_entry *entry = &api_entries[call->id];
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const struct site *maker = maker_of(entry->parameters[i].type, call->arguments[i]);
        if (maker && !site_is_installed_caller(maker))
            return false;
    }
    return true;
}

void probe_demote(struct finding *finding) {
    finding->severity = FINDING_ONLY_IF_PROGRAM_FAILS;
    finding_key(finding, "%s", probe_key);
    finding_note(finding, "an installed library made this call for itself, and may have recovered");
    LOCKED(LOCK_LEDGER);
    VECTOR_PUSH(&pending_causes, cause_of(finding));
    pending_kinds |= 1U << finding->kind;
}

static uint32_t revoke_pending(void) {
    LOCKED(LOCK_LEDGER);
    for (size_t i = 0; i < pending_causes.count; i++)
        cause_revoke(pending_causes.items[i]);
    pending_causes.count = 0;
    return atomic_exchange(&pending_kinds, 0);
}

void probe_note_recovery(void) {
    uint32_t kinds = pending_kinds ? revoke_pending() : 0;
    for (enum finding_kind kind = 0; kinds >> kind; kind++)
        if (kinds >> kind & 1)
            channel_withdraw(kind, probe_key);
}
