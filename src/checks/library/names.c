#include "checks/library/names.h"

#include "checks/wording/phrases.h"
#include "host/site.h"
#include "ledger/allocations.h"

const char *library_caller(struct library_work *work) {
    const struct site *site = library_work_site(work);
    const char *framework = phrase_spell(PHRASE_LIBRARY_CALLER, site_framework(site), true);
    if (*framework)
        return framework;
    return site_is_installed_caller(site) ? "an installed library" : NULL;
}

void library_note_passed(struct finding *finding, struct library_work *work, const char *what,
                         const char *parameter) {
    const char *caller = library_caller(work);
    if (caller)
        finding_note(finding, "%s makes this call, and passes %s as %s", caller, what, parameter);
}

const char *library_operand_words(struct finding *finding, struct library_work *work,
                                  const struct library_operand *operand) {
    if (!library_caller(work))
        return operand->name;
    const struct allocation *owner =
        operand->is_on_host ? NULL : allocation_or_block_at(operand->address);
    const char *words = operand->access & CUWHY_WRITES ? "its result" : "one of its inputs";
    if (owner && owner->allocated_at)
        words = arena_format(&finding->arena, "the array allocated at %s",
                             finding_place(finding, NULL, owner->allocated_at));
    library_note_passed(finding, work, owner ? "that array" : words, operand->name);
    return words;
}
