#include "checks/library/results.h"

#include "base/settings.h"
#include "base/text.h"
#include "checks/library/names.h"
#include "checks/library/operands.h"

#include <inttypes.h>
#include <string.h>

struct scan {
    const char *host;
    uint64_t address, size, exponent; /* Of a real number, and the mask of its exponent. */
    bool found;
};

/* Inlined for each size, so that the loop is a tight one. */
__attribute__((always_inline)) static inline bool scan_run(const char *bytes, uint64_t length,
                                                           uint64_t size, uint64_t exponent) {
    bool found = false;
    for (uint64_t at = 0; at < length; at += size) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + at, size);
        found |= (bits & exponent) == exponent;
    }
    return found;
}

static void scan_span(const struct span *span, void *data) {
    struct scan *scan = data;
    for (uint64_t i = 0; i < span->count && !scan->found; i++) {
        const char *bytes = scan->host + (span->address - scan->address) + i * span->stride;
        scan->found = scan->size == 2   ? scan_run(bytes, span->size, 2, scan->exponent)
                      : scan->size == 4 ? scan_run(bytes, span->size, 4, scan->exponent)
                                        : scan_run(bytes, span->size, 8, scan->exponent);
    }
}

bool library_has_non_finite(const struct library_operand *operand, const void *host) {
    const struct value_type *type = operand->type;
    struct scan scan = {host, operand->address, type->size / (type->kind == 'c' ? 2 : 1), 0, false};
    if ((type->kind != 'f' && type->kind != 'c') || scan.size < 2)
        return false;
    scan.exponent = scan.size == 8                 ? 0x7ff0000000000000
                    : scan.size == 4               ? 0x7f800000
                    : strstr(type->name, "bfloat") ? 0x7f80
                                                   : 0x7c00;
    library_operand_visit(operand, UINT64_MAX, scan_span, &scan);
    return scan.found;
}

static struct finding *begin_hint(struct library_run *run) {
    if (run->has_hinted || !(settings_get()->checks & CHECK_NUMBERS) ||
        cause_stands(run->work->cause))
        return NULL;
    run->has_hinted = true;
    struct finding *finding = library_finding(run->work, FINDING_INVALID_NUMBER, "numbers");
    finding->severity = FINDING_HINT;
    return finding;
}

void library_hint_non_finite(struct library_run *run, const struct library_operand *result) {
    struct finding *finding = begin_hint(run);
    if (!finding)
        return;
    const char *words = library_caller(run->work) ? "its result" : result->name;
    finding_title(finding, "%s makes an infinity or a NaN in %s from finite numbers",
                  run->work->name, words);
    if (string_equals(result->type->name, "float16"))
        finding_fix(finding,
                    "float16 ends at 65504: scale the inputs down, or keep %s in float32 "
                    "or bfloat16",
                    words);
    else
        finding_fix(finding,
                    "look for inputs so large that the result overflows %s; if the call "
                    "solves a system, look for a 0 on the diagonal",
                    result->type->name);
    finding_send(finding);
}

static struct finding *begin_factorisation(struct library_run *run, int64_t member, int info,
                                           const char *fault) {
    struct finding *finding = info > 0 ? begin_hint(run) : NULL;
    if (!finding)
        return NULL;
    finding_title(finding, "%s finds that %s is %s", run->work->name,
                  member < 0
                      ? "its matrix"
                      : arena_format(&finding->arena, "matrix %" PRId64 " of its batch", member),
                  fault);
    finding_note(finding,
                 "the call returns success all the same, and sets info on the device to %d", info);
    return finding;
}

void library_hint_singular(struct library_run *run, int64_t member, int info) {
    struct finding *finding = begin_factorisation(run, member, info, "singular");
    if (!finding)
        return;
    finding_note(finding, "the pivot of column %d is 0, so a solve divides by 0", info - 1);
    finding_fix(finding, "check info before using the factors; look for rows that repeat or were "
                         "never filled, or use least squares");
    finding_send(finding);
}

void library_hint_indefinite(struct library_run *run, int64_t member, int info) {
    struct finding *finding = begin_factorisation(run, member, info, "not positive definite");
    if (!finding)
        return;
    finding_note(finding, "the pivot of column %d is not positive, so the factor is NaN from there",
                 info - 1);
    finding_fix(finding,
                "check info before using the factor; fill the triangle that uplo names, add "
                "a small number to the diagonal, or use getrf");
    finding_send(finding);
}
