/* The phrases of phrases.def, in the spelling of the user's framework. */
#pragma once

#include "ledger/call.h"

/* A phrase's columns. A missing `runtime` or `driver` falls back to `cuda_c`, and a missing
 * `triton` to `pytorch`, whose tensors it uses. Any that is still missing falls back to `other`,
 * and then to `runtime`. */
struct spellings {
    const char *runtime, *driver, *cuda_c, *numba, *pycuda, *cupy, *triton, *pytorch, *jax, *other;
};

enum phrase {
#define PHRASE(name, ...) PHRASE_##name,
#include "checks/wording/phrases.def"
#undef PHRASE
    PHRASE_COUNT
};

const char *spellings_choose(const struct spellings *spellings, enum cuwhy_framework framework,
                             bool from_runtime);

/* Never null. */
const char *phrase_spell(enum phrase phrase, enum cuwhy_framework framework, bool from_runtime);
/* For the framework that made a call: SPELL(call, PHRASE_ALLOCATE). */
#define SPELL(call, phrase) phrase_spell(phrase, call_framework(call), call_is_from_runtime(call))
/* The same for a launch or a piece of work, whose call may be over. */
#define SPELL_FOR(item, phrase) phrase_spell(phrase, (item)->framework, (item)->from_runtime)

/* The spelled phrase with strings in place of {1}, {2} and so on, in the finding's arena. */
#define FILL(finding, spelled, ...) \
    phrase_fill(finding, spelled, (const char *const[PHRASE_MOST_VALUES]){__VA_ARGS__})
enum { PHRASE_MOST_VALUES = 4 };
const char *phrase_fill(struct finding *finding, const char *spelled,
                        const char *const values[PHRASE_MOST_VALUES]);
