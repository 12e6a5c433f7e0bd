/* The code that runs when a check fails. Whatever registers it needs are lost to the whole kernel,
 * so the facts go to a note in local memory, and are fetched again one at a time. The note begins
 * as a record does, and then has the slot at 40 and the records' address at 48. */
#include "instrument/emitter.h"

#include <inttypes.h>

_Static_assert(sizeof(struct check_record) == 64 && sizeof(struct check_tally) == 64 &&
                   offsetof(struct check_record, bell) == 48 &&
                   offsetof(struct check_tally, is_published) == 40,
               "the PTX below spells out both layouts");

/* Sets %$fatal if the launch is sure to fail: by an assertion or a trap, by a misaligned address,
 * or through a pointer that is null or the host's. */
static void emit_severity(struct emitter *emitter) {
    emit(emitter,
         "ld.local.u32 %%$u, [%%$note+12];\n"
         "ld.local.u32 %%$v, [%%$note+16];\n"
         "and.b32 %%$v, %%$v, %%$u;\n"
         "and.b32 %%$v, %%$v, %d;\n"
         "setp.ne.u32 %%$fatal, %%$v, 0;\n"
         "ld.local.u64 %%$y, [%%$note+24];\n"
         "setp.le.or.u64 %%$fatal, %%$y, %" PRIu64 ", %%$fatal;\n"
         "and.b32 %%$v, %%$u, %d;\n"
         "setp.eq.and.u32 %%$fatal, %%$v, 0, %%$fatal;",
         SHAPE_ALIGNMENT_MASK, CHECK_WILD_BASE, SHAPE_INDEX);
}

/* Into %$y. */
static const char thread_number[] = "mov.u32 %$u, %ctaid.z;\n"
                                    "mov.u32 %$v, %nctaid.y;\n"
                                    "mul.lo.u32 %$u, %$u, %$v;\n"
                                    "mov.u32 %$v, %ctaid.y;\n"
                                    "add.u32 %$u, %$u, %$v;\n"
                                    "mov.u32 %$v, %ctaid.x;\n"
                                    "cvt.u64.u32 %$y, %$v;\n"
                                    "mov.u32 %$v, %nctaid.x;\n"
                                    "mad.wide.u32 %$y, %$u, %$v, %$y;\n"
                                    "shl.b64 %$y, %$y, 10;\n"
                                    "mov.u32 %$u, %tid.z;\n"
                                    "mov.u32 %$v, %ntid.y;\n"
                                    "mul.lo.u32 %$u, %$u, %$v;\n"
                                    "mov.u32 %$v, %tid.y;\n"
                                    "add.u32 %$u, %$u, %$v;\n"
                                    "mov.u32 %$v, %ntid.x;\n"
                                    "mad.wide.u32 %$y, %$u, %$v, %$y;\n"
                                    "mov.u32 %$v, %tid.x;\n"
                                    "mad.wide.u32 %$y, %$v, 1, %$y;";

/* Into %$x. */
static const char tally_address[] = "ld.local.u32 %$v, [%$note+40];\n"
                                    "selp.u32 %$v, 0, %$v, %$fatal;\n"
                                    "mov.u64 %$x, " CHECK_TALLIES_NAME ";\n"
                                    "mad.wide.u32 %$x, %$v, 64, %$x;";

static const char claim[] = "ld.local.u32 %$u, [%$note+8];\n"
                            "ld.local.u32 %$v, [%$note+4];\n"
                            "mov.b64 %$y, {%$u, %$v};\n"
                            "atom.global.cas.b64 %$x, [%$x], 0, %$y;\n"
                            "setp.eq.u64 %$first, %$x, 0;\n"
                            "setp.eq.or.u64 %$mine, %$x, %$y, %$first;\n"
                            "@!%$first bra $claimed;";

static const char write_record[] = "ld.local.u32 %$v, [%$note+40];\n"
                                   "selp.u32 %$v, 0, %$v, %$fatal;\n"
                                   "ld.local.u64 %$x, [%$note+48];\n"
                                   "mad.wide.u32 %$x, %$v, 64, %$x;\n"
                                   "st.volatile.global.u64 [%$x+40], %$y;\n"
                                   "mov.u32 %$u, 40;\n"
                                   "$copy:\n"
                                   ".pragma \"nounroll\";\n"
                                   "sub.u32 %$u, %$u, 4;\n"
                                   "mad.wide.u32 %$y, %$u, 1, %$note;\n"
                                   "ld.local.u32 %$v, [%$y];\n"
                                   "mad.wide.u32 %$y, %$u, 1, %$x;\n"
                                   "setp.eq.u32 %$late, %$u, 0;\n"
                                   "@%$late membar.sys;\n"
                                   "st.volatile.global.u32 [%$y], %$v;\n"
                                   "@!%$late bra $copy;\n"
                                   "membar.sys;\n"
                                   "ld.local.u64 %$x, [%$note+48];\n"
                                   "ld.volatile.global.u64 %$x, [%$x+48];\n"
                                   "st.volatile.global.u32 [%$x], 1;\n"
                                   "membar.sys;";

static void emit_tally(struct emitter *emitter) {
    emit(emitter, "@%%$fatal bra $counted;\n@!%%$mine bra $counted;");
    emit(emitter,
         "ld.local.u64 %%$y, [%%$note+16];\n"
         "xor.b64 %%$y, %%$y, 0x8000000000000000;\n"
         "red.global.max.u64 [%%$x+24], %%$y;\n"
         "not.b64 %%$y, %%$y;\n"
         "red.global.max.u64 [%%$x+16], %%$y;\n"
         "ld.local.u32 %%$v, [%%$note+12];\n"
         "and.b32 %%$v, %%$v, %d;\n"
         "setp.ne.u32 %%$late, %%$v, 0;\n"
         "@%%$late bra $counted;\n"
         "red.global.add.u64 [%%$x+8], 1;\n"
         "%s\n"
         "shl.b64 %%$y, %%$y, %d;\n"
         "ld.local.u32 %%$v, [%%$note+16];\n"
         "and.b32 %%$v, %%$v, %d;\n"
         "mad.wide.u32 %%$y, %%$v, 1, %%$y;\n"
         "not.b64 %%$y, %%$y;\n"
         "red.global.max.u64 [%%$x+32], %%$y;\n"
         "$counted:",
         SHAPE_COUNTED, thread_number, CHECK_ADDRESS_BITS, (1 << CHECK_ADDRESS_BITS) - 1);
}

/* The access that follows may end the launch, so no thread makes it before the slot's record is in
 * the host's memory. The wait is bounded, since on old cards it can keep the writer from running.
 */
static const char wait_for_record[] = "mov.u32 %$v, 20000;\n"
                                      "$wait:\n"
                                      ".pragma \"nounroll\";\n"
                                      "ld.volatile.global.u32 %$u, [%$x+40];\n"
                                      "sub.u32 %$v, %$v, 1;\n"
                                      "setp.eq.u32 %$late, %$u, 0;\n"
                                      "setp.ne.and.u32 %$late, %$v, 0, %$late;\n"
                                      "@%$late bra $wait;";

static void emit_routine(struct emitter *emitter) {
    emit(emitter, "{\n.reg .b64 %%$x, %%$y;\n.reg .b32 %%$u, %%$v;\n"
                  ".reg .pred %%$fatal, %%$first, %%$mine, %%$late;");
    emit_severity(emitter);
    emit(emitter, "%s\n%s\n%s\n%s", tally_address, claim, thread_number, write_record);
    emit(emitter, "$claimed:\n%s\n@%%$first st.volatile.global.u32 [%%$x+40], 1;", tally_address);
    emit_tally(emitter);
    emit(emitter, "%s\n}", wait_for_record);
}

void emit_report_function(struct emitter *emitter) {
    if (emitter->inlines_reports)
        return;
    emit(emitter, ".func $cuwhy_report(.reg .b64 %%$note)\n{");
    emit_routine(emitter);
    emit(emitter, "ret;\n}");
}

/* A thread remembers that it was counted in one bit of %$seen, which several points may share. */
void emit_report(struct emitter *emitter, uint32_t point) {
    uint32_t slot = emitter->slot_count++, bit = 1u << slot % 32;
    emit(emitter,
         "st.local.u64 [$cuwhy_note+16], %%$address;\n"
         "st.local.u64 [$cuwhy_note+24], %%$base;\n"
         "st.local.u64 [$cuwhy_note+32], %%$size;\n"
         "st.local.u32 [$cuwhy_note+8], %%$object;\n"
         "and.b32 %%$i, %%$seen, %u;\n"
         "or.b32 %%$seen, %%$seen, %u;\n"
         "setp.ne.u32 %%$p, %%$i, 0;\n"
         "@%%$p or.b32 %%$shape, %%$shape, %d;\n"
         "st.local.u32 [$cuwhy_note+12], %%$shape;\n"
         "st.local.u32 [$cuwhy_note], %u;\n"
         "st.local.u32 [$cuwhy_note+40], %u;\n"
         "ld.param.u32 %%$i, [$cuwhy_checks+%zu];\n"
         "st.local.u32 [$cuwhy_note+4], %%$i;\n"
         "ld.param.u64 %%$a, [$cuwhy_checks];\n"
         "st.local.u64 [$cuwhy_note+48], %%$a;\n"
         "mov.u64 %%$note, $cuwhy_note;",
         bit, bit, SHAPE_COUNTED, point + 1, slot, offsetof(struct check_head, launch));
    if (emitter->inlines_reports)
        emit_routine(emitter);
    else
        emit(emitter, "call $cuwhy_report, (%%$note);");
}
