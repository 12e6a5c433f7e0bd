#include "checks/wording/phrases.h"

#include "base/text.h"

#include <assert.h>

static const struct spellings phrases[] = {
#define PHRASE(name, ...) [PHRASE_##name] = {__VA_ARGS__},
#include "checks/wording/phrases.def"
#undef PHRASE
};

static const char *either(const char *first, const char *second) {
    return first ? first : second;
}

const char *spellings_choose(const struct spellings *spellings, enum cuwhy_framework framework,
                             bool from_runtime) {
    const char *own[] = {
        [CUWHY_CUDA_C] =
            either(from_runtime ? spellings->runtime : spellings->driver, spellings->cuda_c),
        [CUWHY_NUMBA] = spellings->numba,
        [CUWHY_PYCUDA] = spellings->pycuda,
        [CUWHY_CUPY] = spellings->cupy,
        [CUWHY_TRITON] = either(spellings->triton, spellings->pytorch),
        [CUWHY_PYTORCH] = spellings->pytorch,
        [CUWHY_JAX] = spellings->jax,
    };
    return either(own[framework], either(spellings->other, spellings->runtime));
}

const char *phrase_spell(enum phrase phrase, enum cuwhy_framework framework, bool from_runtime) {
    return spellings_choose(&phrases[phrase], framework, from_runtime);
}

const char *phrase_fill(struct finding *finding, const char *spelled,
                        const char *const values[PHRASE_MOST_VALUES]) {
    struct text text = {0};
    for (const char *at = spelled; *at; at++) {
        if (at[0] == '{' && at[1] >= '1' && at[1] < '1' + PHRASE_MOST_VALUES && at[2] == '}') {
            assert(values[at[1] - '1']);
            text_add(&text, values[at[1] - '1']);
            at += 2;
        } else {
            text_add_bytes(&text, at, 1);
        }
    }
    const char *filled = arena_string(&finding->arena, text_string(&text));
    text_free(&text);
    return filled;
}
