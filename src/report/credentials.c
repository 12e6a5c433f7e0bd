#include "report/credentials.h"

#include "base/heap.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_WORDS = 12 };

struct name_word {
    const char *start;
    size_t length;
};

/* Splits at punctuation, digits and a capital after a small letter. Returns how many. */
static size_t split_name(const char *name, size_t length, struct name_word *words) {
    const unsigned char *bytes = (const unsigned char *)name;
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        if (!isalpha(bytes[i]))
            continue;
        if (!i || !isalpha(bytes[i - 1]) || (isupper(bytes[i]) && islower(bytes[i - 1]))) {
            count += count < MOST_WORDS;
            words[count - 1] = (struct name_word){name + i, 0};
        }
        words[count - 1].length++;
    }
    return count;
}

/* `list` is words between spaces. One that starts with `*` also matches the end of a longer word,
 * as in PGPASSWORD. */
static bool is_among(struct name_word word, const char *list) {
    for (size_t length; (length = strcspn(list, " "));
         list += length + strspn(list + length, " ")) {
        bool is_ending = *list == '*';
        size_t letters = length - is_ending;
        if ((is_ending ? word.length >= letters : word.length == letters) &&
            strncasecmp(word.start + word.length - letters, list + is_ending, letters) == 0)
            return true;
    }
    return false;
}

static enum credential_name judge_word(const struct name_word *words, size_t index, size_t count) {
    static const char passwords[] = "*password *passwd *passphrase *passcode *secret *apikey "
                                    "*accesskey *secretkey *privatekey credential credentials "
                                    "creds authorization";
    static const char secret_keys[] = "api access secret private license licence auth signing "
                                      "encryption master account subscription";
    static const char harmless[] =
        "pad eos bos unk sep cls mask special start end stop next max "
        "min num n per forward backward render first second last sort "
        "cache metric label text input output image video audio class primary public";
    struct name_word word = words[index], before = index ? words[index - 1] : (struct name_word){0};
    if (is_among(word, passwords) || (is_among(word, "key") && is_among(before, secret_keys)))
        return CREDENTIAL_PASSWORD;
    if (is_among(before, harmless))
        return CREDENTIAL_NONE;
    if (is_among(word, "*token"))
        return CREDENTIAL_TOKEN;
    if (index + 1 < count)
        return CREDENTIAL_NONE;
    if (is_among(word, "pass pwd pw pgpass sshpass auth bearer cookie jwt webhook"))
        return CREDENTIAL_TOKEN;
    return is_among(word, "key sig signature") ? CREDENTIAL_KEY : CREDENTIAL_NONE;
}

enum credential_name credential_judge_name(const char *name, size_t length) {
    /* Such a name holds a fact about a secret, as password_file and token_count do. */
    static const char facts[] = "file path dir folder name names id ids idx index length len size "
                                "count limit budget type env var url prompt dim mask embedding "
                                "embeddings dropout weight weights level logits scores probs bias "
                                "pattern classifier classification";
    struct name_word words[MOST_WORDS];
    size_t count = split_name(name, length, words);
    if (!count || is_among(words[0], "no has is get") || is_among(words[count - 1], facts))
        return CREDENTIAL_NONE;
    enum credential_name surest = CREDENTIAL_NONE;
    for (size_t i = 0; i < count; i++) {
        enum credential_name verdict = judge_word(words, i, count);
        surest = verdict > surest ? verdict : surest;
    }
    return surest;
}

/* The longest run of letters and digits in a value. */
struct alphanumerics {
    size_t length, digits, capitals, hexadecimals;
    size_t changes; /* Between small letters, capitals and digits. */
};

static int character_class(unsigned char byte) {
    return isdigit(byte) ? 0 : isupper(byte) ? 1 : 2;
}

static struct alphanumerics longest_run(const char *value, size_t length) {
    const unsigned char *bytes = (const unsigned char *)value;
    struct alphanumerics longest = {0}, run = {0};
    for (size_t i = 0; i < length; i++) {
        if (!isalnum(bytes[i])) {
            run = (struct alphanumerics){0};
            continue;
        }
        run.changes += run.length && character_class(bytes[i]) != character_class(bytes[i - 1]);
        run.digits += isdigit(bytes[i]) != 0;
        run.capitals += isupper(bytes[i]) != 0;
        run.hexadecimals += isxdigit(bytes[i]) != 0;
        if (++run.length > longest.length)
            longest = run;
    }
    return longest;
}

#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

size_t credential_token_length(const char *text) {
    enum { SHORTEST_RUN = 16, SHORTEST_MIXED_RUN = 10 };
    static const char *const prefixes[] = {
        "hf_",   "ghp_",      "gho_",      "ghu_",     "ghs_",  "ghr_",   "github_pat_", "glpat-",
        "sk-",   "sk_live_",  "sk_test_",  "rk_live_", "xoxa-", "xoxb-",  "xoxp-",       "xoxs-",
        "xapp-", "AKIA",      "ASIA",      "AIza",     "ya29.", "nvapi-", "pypi-",       "npm_",
        "eyJ",   "wandb_v1_", "dckr_pat_", "gsk_",     "r8_",   "xai-",   "dapi",        "SG.",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!string_starts_with(text, prefixes[i]))
            continue;
        const char *rest = text + strlen(prefixes[i]);
        /* A JSON web token has three parts with dots between. */
        size_t length = strspn(rest, *text == 'e' ? TOKEN_CHARACTERS "." : TOKEN_CHARACTERS);
        if (longest_run(rest, length).length >= SHORTEST_RUN ||
            (length >= SHORTEST_RUN && credential_mixes_digits(rest, length, SHORTEST_MIXED_RUN)))
            return (size_t)(rest - text) + length;
    }
    return 0;
}

bool credential_mixes_digits(const char *value, size_t length, size_t shortest) {
    struct alphanumerics run = longest_run(value, length);
    return run.length >= shortest && run.digits && run.digits < run.length;
}

bool credential_looks_random(const char *value, size_t length) {
    enum { SHORTEST_HEXADECIMAL = 32, SHORTEST_BASE_64 = 24, SHORTEST_RUN = 16 };
    bool is_path_or_symbol = *value == '/' || *value == '_';
    if (is_path_or_symbol || length < SHORTEST_BASE_64 ||
        strspn(value, TOKEN_CHARACTERS "+/=") < length)
        return false;
    struct alphanumerics run = longest_run(value, length);
    if (run.hexadecimals == length)
        return length >= SHORTEST_HEXADECIMAL && run.digits < length;
    /* Random text changes class at about two characters in three, and a name far less often. */
    return run.length >= SHORTEST_RUN && run.capitals && run.digits &&
           2 * run.changes >= run.length;
}
