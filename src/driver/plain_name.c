/* cuwhy answers to libcuda.so too, and so would hide a broken library that has that name. */
#include "base/export.h"
#include "ledger/cause.h"

#include <stdlib.h>
#include <string.h>

CUWHY_EXPORT void cuwhy_opened_by_plain_name(void);

/* The constructor of our libcuda.so calls this. The command gives the title, a note and the fix. */
void cuwhy_opened_by_plain_name(void) {
    const char *words = getenv("CUWHY_HIDDEN_FAULT");
    if (!words || !*words)
        return;
    struct finding *finding = finding_create(FINDING_ENVIRONMENT, FINDING_WARNING);
    char *rest = arena_string(&finding->arena, words);
    finding_title(finding, "%s", strsep(&rest, "\n"));
    finding_note(finding, "%s", rest ? strsep(&rest, "\n") : "");
    finding_note(finding, "this program opens that name, so it would fail without cuwhy");
    finding_fix(finding, "%s", rest ? rest : "");
    finding_send(finding);
}
