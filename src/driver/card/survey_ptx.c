#include "driver/card/survey_ptx.h"

#include "ledger/survey.h"

#include <stddef.h>

_Static_assert(offsetof(struct survey_arguments, targets) == 32 &&
                   sizeof(struct survey_target) == 96 && sizeof(struct survey_record) == 48 &&
                   SURVEY_THREADS == 256 && SURVEY_TALLIES == 0x4000 && SURVEY_ANSWERS == 0x10000,
               "the PTX below spells these out");

static const char find_target[] =
    ".reg .pred %p, %q;\n"
    ".reg .b32 %a, %b, %c, %d, %i, %step, %pieces, %row_pieces, %shift, %flags;\n"
    ".reg .b64 %target, %row, %low, %high, %x, %y, %z, %w<2>, %signs, %bias, %negatives, %zeros;\n"
    ".reg .b64 %bits, %magnitude, %infinity, %key, %f<5>, %tally;\n"
    "mov.u64 %target, given; mov.u32 %a, %ctaid.x;\n"
    "$find: ld.param.u32 %b, [%target+104]; setp.lt.u32 %p, %a, %b; @%p bra.uni $found;\n"
    "add.u64 %target, %target, 96; bra.uni $find;\n"
    "$found: ld.param.u32 %c, [%target+108]; sub.u32 %a, %a, %b; add.u32 %a, %a, %c;\n"
    "mov.u32 %b, %tid.x; mad.lo.u32 %i, %a, 256, %b; mul.lo.u32 %step, %c, 256;\n"
    "ld.param.u32 %pieces, [%target+96]; ld.param.u32 %row_pieces, [%target+100];\n"
    "ld.param.u32 %shift, [%target+116]; ld.param.u32 %flags, [%target+120];\n"
    "mov.u64 %f0, 0; mov.u64 %f1, 0; mov.u64 %f2, 0; mov.u64 %f3, 0; mov.u64 %f4, 0;\n"
    "and.b32 %a, %flags, 4; setp.eq.u32 %p, %a, 0; @%p bra $open;\n"
    "ld.param.u64 %x, [given+16]; ld.param.u32 %b, [given+24]; ld.global.u32 %a, [%x];\n"
    "setp.ne.u32 %p, %a, %b; @%p bra $gather;\n";

/* Nearly every piece is passed over by one test of all its elements, as in ledger/survey.c: adding
 * %bias to a magnitude carries into its sign if it is not finite. Once a thread has its first
 * infinity, negative number or zero, the test lets the others by. */
static const char test_pieces[] =
    "$open: ld.param.u64 %signs, [%target+56]; ld.param.u64 %infinity, [%target+48];\n"
    "shl.b32 %a, 8, %shift; sub.u32 %a, %a, 1; shr.u64 %x, %signs, %a;\n"
    "sub.u64 %y, %infinity, 1; mul.lo.u64 %y, %y, %x; not.b64 %x, %signs; sub.u64 %bias, %x, %y;\n"
    "and.b32 %a, %flags, 1; setp.ne.u32 %p, %a, 0;\n"
    "selp.b64 %negatives, %signs, 0, %p; mov.u64 %zeros, %negatives;\n"
    "$piece: setp.ge.u32 %p, %i, %pieces; @%p bra $gather;\n"
    "ld.param.u64 %row, [%target+32]; mov.u32 %a, %i; add.u32 %i, %i, %step;\n"
    "setp.lt.u32 %p, %a, %row_pieces; @%p bra $load;\n"
    "div.u32 %b, %a, %row_pieces; mul.lo.u32 %c, %b, %row_pieces; sub.u32 %a, %a, %c;\n"
#define AXIS(count_at, stride_at)                                                            \
    "ld.param.u32 %d, [%target+" #count_at "]; div.u32 %c, %b, %d; mul.lo.u32 %d, %c, %d;\n" \
    "sub.u32 %d, %b, %d; cvt.u64.u32 %x, %d; ld.param.u64 %y, [%target+" #stride_at "];\n"   \
    "mad.lo.u64 %row, %x, %y, %row; mov.u32 %b, %c; setp.eq.u32 %p, %b, 0; @%p bra $load;\n"
    AXIS(88, 64) AXIS(92, 72)
#undef AXIS
        "cvt.u64.u32 %x, %b; ld.param.u64 %y, [%target+80]; mad.lo.u64 %row, %x, %y, %row;\n"
        "$load: and.b64 %x, %row, -16; mad.wide.u32 %x, %a, 16, %x; max.u64 %low, %x, %row;\n"
        "ld.param.u64 %y, [%target+40]; add.u64 %y, %row, %y;\n"
        "add.u64 %x, %x, 16; min.u64 %high, %x, %y;\n"
        "sub.u64 %x, %high, %low; setp.ne.u64 %p, %x, 16; @%p bra $element;\n"
        "ld.global.v2.u64 {%w0, %w1}, [%low]; not.b64 %y, %signs; mov.u64 %z, 0;\n"
#define WORD(word)                                                                          \
    "and.b64 %magnitude, " word ", %y; add.u64 %x, %magnitude, %bias; or.b64 %z, %z, %x;\n" \
    "and.b64 %x, " word ", %negatives; or.b64 %z, %z, %x;\n"                                \
    "add.u64 %x, %magnitude, %y; not.b64 %x, %x; and.b64 %x, %x, %zeros; or.b64 %z, %z, %x;\n"
    WORD("%w0") WORD("%w1")
#undef WORD
        "and.b64 %z, %z, %signs; setp.eq.u64 %p, %z, 0; @%p bra $piece;\n";

/* %f0 to %f4 are the first five words of a record. */
static const char test_elements[] =
    "$element: setp.ge.u64 %p, %low, %high; @%p bra $piece; mov.u64 %bits, 0;\n"
    "setp.eq.u32 %p, %shift, 1; @%p ld.global.u16 %bits, [%low];\n"
    "setp.eq.u32 %p, %shift, 2; @%p ld.global.u32 %bits, [%low];\n"
    "mov.u64 %y, %bits; setp.eq.u32 %p, %shift, 3;\n"
    "@%p ld.global.u64 %bits, [%low]; @%p shr.u64 %y, %bits, 32;\n"
    "ld.param.u64 %x, [%target+32]; sub.u64 %key, %low, %x; shr.u64 %key, %key, %shift;\n"
    "min.u64 %key, %key, 0xfffffffe; shl.b64 %key, %key, 32; or.b64 %key, %key, %y;\n"
    "not.b64 %key, %key; shl.b64 %x, 1, %shift; add.u64 %low, %low, %x;\n"
    "not.b64 %x, %signs; and.b64 %magnitude, %bits, %x; ld.param.u64 %infinity, [%target+48];\n"
    "setp.lt.u64 %p, %magnitude, %infinity; @%p bra $finite;\n"
    "setp.gt.u64 %p, %magnitude, %infinity; @%p max.u64 %f0, %f0, %key;\n"
    "@%p add.u64 %f4, %f4, 1; @%p bra $element;\n"
    "setp.eq.u64 %p, %f1, 0; shl.b32 %a, 8, %shift; sub.u32 %a, %a, 1; shr.u64 %x, %signs, %a;\n"
    "@%p sub.u64 %bias, %bias, %x; max.u64 %f1, %f1, %key; bra $element;\n"
    "$finite: and.b32 %a, %flags, 1; setp.eq.u32 %p, %a, 0; @%p bra $element;\n"
    "setp.eq.u64 %p, %magnitude, 0; @%p max.u64 %f3, %f3, %key; @%p mov.u64 %zeros, 0;\n"
    "setp.ne.and.u64 %q, %magnitude, %bits, !%p; @%q max.u64 %f2, %f2, %key;\n"
    "@%q mov.u64 %negatives, 0; bra $element;\n";

/* Each warp that has found something adds it to a tally on the device. */
static const char gather[] =
    "$gather: ld.param.u32 %a, [%target+112]; and.b32 %a, %a, 0x3fff;\n"
    "ld.param.u64 %tally, [given]; mad.wide.u32 %tally, %a, 48, %tally;\n"
    "or.b64 %x, %f0, %f1; or.b64 %x, %x, %f2; or.b64 %x, %x, %f3; setp.ne.u64 %p, %x, 0;\n"
    "vote.sync.any.pred %p, %p, -1; @!%p bra $count; mov.u32 %c, 16;\n"
    "$join:\n"
#define JOIN(word, how)                                                                         \
    "mov.b64 {%a, %b}, " word "; shfl.sync.bfly.b32 %a, %a, %c, 31, -1;\n"                      \
    "shfl.sync.bfly.b32 %b, %b, %c, 31, -1; mov.b64 %x, {%a, %b};\n" how ".u64 " word ", " word \
    ", %x;\n"
    JOIN("%f0", "max") JOIN("%f1", "max") JOIN("%f2", "max") JOIN("%f3", "max") JOIN("%f4", "add")
#undef JOIN
        "shr.u32 %c, %c, 1; setp.ne.u32 %p, %c, 0; @%p bra $join;\n"
        "mov.u32 %a, %laneid; setp.ne.u32 %p, %a, 0; @%p bra $count;\n"
#define TALLY(word, how, at) \
    "setp.ne.u64 %p, " word ", 0; @%p red.global." how ".u64 [%tally+" #at "], " word ";\n"
    TALLY("%f0", "max", 0) TALLY("%f1", "max", 8) TALLY("%f2", "max", 16) TALLY(
        "%f3", "max", 24) TALLY("%f4", "add", 32)
#undef TALLY
        "and.b32 %a, %flags, 2; setp.ne.u32 %q, %a, 0; or.b64 %x, %f0, %f1;\n"
        "setp.ne.and.u64 %p, %x, 0, %q; ld.param.u64 %x, [given+16]; ld.param.u32 %a, [given+24];\n"
        "@%p st.global.u32 [%x], %a; membar.gl;\n";

/* The target's last block to end moves the tally to the host, and leaves it zero. An answer with
 * no facts is a single store, and so needs no fence. */
static const char answer[] =
    "$count: bar.sync 0; mov.u32 %a, %tid.x; setp.ne.u32 %p, %a, 0; @%p ret;\n"
    "ld.param.u32 %b, [%target+108]; sub.u32 %b, %b, 1; setp.eq.u32 %p, %b, 0; @%p bra $last;\n"
    "membar.gl; atom.global.inc.u32 %a, [%tally+40], %b; setp.ne.u32 %p, %a, %b; @%p ret;\n"
    "membar.gl;\n"
    "$last: ld.param.u32 %b, [%target+112]; and.b32 %a, %b, 0xffff;\n"
    "ld.param.u64 %y, [given+8]; mad.wide.u32 %y, %a, 48, %y;\n"
    "ld.volatile.global.v2.u64 {%f0, %f1}, [%tally];\n"
    "ld.volatile.global.v2.u64 {%f2, %f3}, [%tally+16];\n"
    "or.b64 %x, %f0, %f1; or.b64 %x, %x, %f2; or.b64 %x, %x, %f3;\n"
    "setp.ne.u64 %p, %x, 0; selp.u32 %a, 1, 0, %p; @!%p bra $tag;\n"
    "ld.volatile.global.u64 %f4, [%tally+32]; mov.u64 %z, 0;\n"
    "st.global.v2.u64 [%tally], {%z, %z}; st.global.v2.u64 [%tally+16], {%z, %z};\n"
    "st.global.u64 [%tally+32], %z; st.global.v2.u64 [%y], {%f0, %f1};\n"
    "st.global.v2.u64 [%y+16], {%f2, %f3}; st.global.u64 [%y+32], %f4; membar.sys;\n"
    "$tag: mov.b64 %x, {%a, %b}; st.volatile.global.u64 [%y+40], %x; ret;\n";

void survey_ptx_add(struct text *ptx, unsigned target_count) {
    text_format(ptx,
                ".version 6.0\n.target sm_50\n.address_size 64\n"
                ".visible .entry cuwhy_survey(.param .align 8 .b8 given[%zu])\n"
                ".maxnreg 48\n{\n%s%s%s%s%s}\n",
                offsetof(struct survey_arguments, targets) +
                    target_count * sizeof(struct survey_target),
                find_target, test_pieces, test_elements, gather, answer);
}
