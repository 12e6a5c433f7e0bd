/* Which text is masked and, as much, which is left alone. Every secret here is made up. */
#include "base/heap.h"
#include "report/escape.h"
#include "report/secrets.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define HUB_TOKEN \
    "hf_"         \
    "FakeFakeFakeFakeFakeFakeFakeFake44"
#define HEXADECIMAL "0123456789abcdef0123456789abcdef01234567"

static const char *mask_source(struct secrets *secrets, struct arena *arena, const char *text) {
    return secrets_mask(secrets, arena, text);
}

static const char *mask_command(struct secrets *secrets, struct arena *arena, const char *line) {
    return secrets_mask_command(secrets, arena, escape_split_shell(arena, line));
}

/* A row with no second string must stay as it is. Masking twice must change nothing more. */
static void check_rows(const char *const rows[][2], size_t count,
                       const char *(*mask)(struct secrets *, struct arena *, const char *)) {
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        struct secrets secrets = {0};
        struct arena arena = {0};
        const char *masked = mask(&secrets, &arena, rows[i][0]);
        if (!string_equals(masked, rows[i][1] ? rows[i][1] : rows[i][0]) ||
            !string_equals(masked, mask(&secrets, &arena, masked))) {
            print_error("%s  gave  %s\n", rows[i][0], masked);
            wrong++;
        }
        arena_free(&arena);
        secrets_free(&secrets);
    }
    assert_int_equal(wrong, 0);
}

static void secrets_in_source_are_masked(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"const char *t = \"" HUB_TOKEN "\";", "const char *t = \"***\";"},
        {"launch(k); // " HUB_TOKEN, "launch(k); // ***"},
        {"run(x, password='open sesame', n=3)", "run(x, password='***', n=3)"},
        {"os.environ[\"HF_TOKEN\"] = \"abcdef\"", "os.environ[\"HF_TOKEN\"] = \"***\""},
        {"k(a, {\"apiKey\": \"abc\", \"n\": \"1\"})", "k(a, {\"apiKey\": \"***\", \"n\": \"1\"})"},
        {"client_secret: str = r'a\\'b'", "client_secret: str = r'***'"},
        {"char db_passwd[32] = \"abc\";", "char db_passwd[32] = \"***\";"},
        {"std::string password(\"abc\");", "std::string password(\"***\");"},
        {"#define API_KEY \"abc\"", "#define API_KEY \"***\""},
        {"setenv(\"API_KEY\", \"abc\", 1);", "setenv(\"API_KEY\", \"***\", 1);"},
        {"run(['x', '--token', 'abcdef'])", "run(['x', '--token', '***'])"},
        {"open(\"host=db password=abc user=me\")", "open(\"host=db password=*** user=me\")"},
        {"f(\"{\\\"password\\\": \\\"abc\\\"}\")", "f(\"{\\\"password\\\": \\\"***\\\"}\")"},
        {"get('sql://me:p@ss@db/x')", "get('sql://me:***@db/x')"},
        {"get('sql://me:pa/ss@db/x')", "get('sql://me:***@db/x')"},
        {"get('https://db/x?n=1&token=abc&m=2')", "get('https://db/x?n=1&token=***&m=2')"},
        {"add(\"Authorization: Basic YTpi\");", "add(\"Authorization: ***\");"},
        {"h = 'Bearer abc123def'", "h = 'Bearer ***'"},
        {"f(x)  # password: sesame", "f(x)  # password: ***"},
        {"login(key='a1b2c3d4e5f6')", "login(key='***')"},
        {"login('" HEXADECIMAL "')", "login('***')"},
        {"login(\"wJ3lrXUtnF9MI/K7MDeNG/bPxR4iCYzQ8mPlE1Ky\")", "login(\"***\")"},
        {"p = \"-----BEGIN PRIVATE KEY-----\\nabc\"", "p = \"-----BEGIN PRIVATE KEY-----***\""},
    };
    check_rows(rows, COUNT_OF(rows), mask_source);
}

static void every_literal_of_a_secrets_value_is_masked(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"get(url, auth=('me', 'abc'), mode='plain')",
         "get(url, auth=('***', '***'), mode='plain')"},
        {"f(password='ab' 'cd' + b'ef', n='1')", "f(password='***' '***' + b'***', n='1')"},
        {"f(token='ab' 'cdef')", "f(token='***' '***')"},
        {"auth = 'me', 'sesame'; run('k')", "auth = '***', '***'; run('k')"},
        {"auth: tuple[str, str] = ('me', 'abc')", "auth: tuple[str, str] = ('***', '***')"},
        {"secret = Box(unpack('abc')).decode('utf8')",
         "secret = Box(unpack('***')).decode('utf8')"},
        {"password = 'a' if mode == 'test' else 'b'",
         "password = '***' if mode == 'test' else '***'"},
        {"password = saved['db'] or 'a'", "password = saved['db'] or '***'"},
        {"t['password'] = head + 'a'", "t['password'] = head + '***'"},
        {"k({'creds': ['a', 'b'], 'n': 'c'})", "k({'creds': ['***', '***'], 'n': 'c'})"},
        {"char secret[9] = \"a\" /* b */ \"c\";", "char secret[9] = \"***\" /* b */ \"***\";"},
        {"#define API_KEY \"a\" \"b\"", "#define API_KEY \"***\" \"***\""},
        {"run(Credentials('a', 'b'), 'c')", "run(Credentials('***', '***'), 'c')"},
        {"k(x)  # auth=('me', 'abc')", "k(x)  # auth=('***', '***')"},
        {"f('{\"auth\": [\"me\", \"abc\"]}')", "f('{\"auth\": [\"***\", \"***\"]}')"},
    };
    check_rows(rows, COUNT_OF(rows), mask_source);
}

static void a_secrets_default_is_masked(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"f(os.getenv('API_KEY') or 'a', 'b')", "f(os.getenv('API_KEY') or '***', 'b')"},
        {"getenv('API_KEY', None).strip() or g('a')",
         "getenv('API_KEY', None).strip() or g('***')"},
        {"getenv('api_key', default='a')", "getenv('api_key', default='***')"},
        {"environ.get('db_password', 'a' 'b')", "environ.get('db_password', '***' '***')"},
        {"e['API_KEY'] if 'API_KEY' in e else 'a'", "e['API_KEY'] if 'API_KEY' in e else '***'"},
        {"getenv(\"API_KEY\") ?: \"a\"", "getenv(\"API_KEY\") ?: \"***\""},
        {"getenv(\"API_KEY\") ? getenv(\"API_KEY\") : \"a\"",
         "getenv(\"API_KEY\") ? getenv(\"API_KEY\") : \"***\""},
        {"add('-p', '--password', help='h', default='a')",
         "add('-p', '--password', help='h', default='***')"},
        {"getattr(options, 'secret', 'a')", "getattr(options, 'secret', '***')"},
        {"system('login ${API_KEY:-sesame}')", "system('login ${API_KEY:***')"},
    };
    check_rows(rows, COUNT_OF(rows), mask_source);
}

static void a_value_may_begin_in_the_lines_above(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"k(password=\n", "  'a', name='b')", "  '***', name='b')"},
        {"k(auth=('me',  # who\n", "  'sesame'), name='b')", "  '***'), name='b')"},
        {"secret = 'a' \\\n", "  'b'; k('c')", "  '***'; k('c')"},
        {"secret = \"\"\"\n", "a\"\"\"; k('c')", "***\"\"\"; k('c')"},
        {"password = read()\n", "k('a')", "k('a')"},
        {"if not password:\n", "  k('a')", "  k('a')"},
        {"def check_password(a):\n", "  k('a')", "  k('a')"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(secrets_mask_line(&(struct secrets){0}, &arena, rows[i][0], rows[i][1]),
                            rows[i][2]);
    arena_free(&arena);
}

static void ordinary_source_stays(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"tokens = tokenizer(x)"},
        {"key = keys[i]"},
        {"int token = ids[threadIdx.x]; out[token] = secret[i] ^ key;"},
        {"attend(query=q, key=k, token=t, password=password)"},
        {"password = os.environ[\"PASSWORD\"]"},
        {"token = getenv(\"HF_TOKEN\");"},
        {"tokenizer.pad_token = 'padding'; eos_token=\"</s>\"; token = '<mask>'"},
        {"state[\"key\"] = \"layer1.0.conv1.weight\""},
        {"sorted(rows, key=lambda row: row['token'])"},
        {"names = ['token', 'labels', 'password', 'other']"},
        {"printf(\"token=%d key=%d\\n\", token, key);"},
        {"print(f'token={token}', 'Password: ', \"secret\")"},
        {"print('token:', token, 'others')"},
        {"if (pass == 2) key = 'weights';"},
        {"password_file = 'pw.txt'; max_tokens = '12345'"},
        {"K('T x', 'int token=ids[i]; int key = 3;')"},
        {"out[i] = 1;  // one token: the next in line"},
        {"hf_hub_download_with_retry(task-specific, sk_buffer)"},
        {"get('https://host:8080/a@b', 'ssh://git@host/x', f'sql://{u}:{p}@db')"},
        {"load('meta-llama/Meta-Llama-3-8B-Instruct')"},
        {"find(\"_Z14scaleVector3DI6float4EvPT_S2_i\", \"ResNet50WeightsImageNetV2Kernel\")"},
        {"rm /cache/" HEXADECIMAL ".cubin"},
        {"password = getpass('Password: ') or open('pw.txt').read().decode('utf-8')"},
        {"secret = vault.get_secret('prod/db'); run('kernel')"},
        {"token = getattr(tokenizer, 'start_token', None)"},
        {"token_logits = torch.einsum('bsj,j->bs', a, b)"},
        {"if os.getenv('HF_TOKEN') or mode == 'online': run('kernel')"},
        {"f(os.getenv('MODEL') or 'resnet', sorted(a, key=lambda row: f(row, 'weight')))"},
        {"if token == stop and mode('training'): run('kernel')"},
        {"secret=3 is given to 'kernel'"},
        {"CuPy's kernel reads token[3], and the argument key is 5; token=7"},
    };
    check_rows(rows, COUNT_OF(rows), mask_source);
}

static void command_lines_keep_all_but_their_secrets(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"env HF_TOKEN=a N=1 ./app", "env 'HF_TOKEN=***' N=1 ./app"},
        {"env PGPASSWORD=a WANDB_KEY=b x", "env 'PGPASSWORD=***' 'WANDB_KEY=***' x"},
        {"app --password 'a b' -n 3", "app --password '***' -n 3"},
        {"app '--api-key=a b;c' x", "app '--api-key=***' x"},
        {"app db.password=a +auth.token=b", "app 'db.password=***' '+auth.token=***'"},
        {"app --db=sql://me:a@db/x", "app '--db=sql://me:***@db/x'"},
        {"app -u me:a -p sesame -p 80", "app -u 'me:***' -p '***' -p 80"},
        {"app " HUB_TOKEN " " HEXADECIMAL, "app '***' '***'"},
        {"app -H 'Authorization: Bearer a'", "app -H 'Authorization: ***'"},
        {"app -H 'X-Api-Key: a'", "app -H 'X-Api-Key: ***'"},
        {"app '{\"secret\": \"a\", \"n\": 1}'", "app '{\"secret\": \"***\", \"n\": 1}'"},
        {"sh -c 'TOKEN=a ./app --pass b -n 1'", "sh -c 'TOKEN=*** ./app --pass *** -n 1'"},
        {"sh -c './app --password \"a b\" c'", "sh -c './app --password \"***\" c'"},
        {"sh -c 'TOKEN=a ./app \"input\"'", "sh -c 'TOKEN=*** ./app \"input\"'"},
        {"python -c 'getenv(\"API_KEY\") or \"a\"'", "python -c 'getenv(\"API_KEY\") or \"***\"'"},
        {"app --token abcd1234 --again abcd1234", "app --token '***' --again '***'"},
        {"python train.py --max-tokens 5 --tokenizer gpt2 --token-file a.txt --no-auth x"},
        {"pytest -p no:cacheprovider -k 'key and token' tests/test_password.py"},
        {"echo 'it'\\''s $HOME' '' 'a;b' --password --next"},
    };
    check_rows(rows, COUNT_OF(rows), mask_command);
}

static void a_secret_variables_value_is_masked_anywhere(void **state) {
    (void)state;
    struct secrets secrets = {0};
    struct arena arena = {0};
    secrets_learn_environment(&secrets,
                              (char *[]){"DB_PASSWORD=sesame42", "PWD=/home/someone/work1",
                                         "TOKEN=main", "MODEL=resnet50", NULL});
    assert_string_equal(
        secrets_mask(&secrets, &arena, "main(sesame42, resnet50) /home/someone/work1"),
        "main(***, resnet50) /home/someone/work1");
    arena_free(&arena);
    secrets_free(&secrets);
}

/* The sanitizers check that no scan reads past the end. */
static void a_text_may_end_anywhere(void **state) {
    (void)state;
    static const char text[] = "a[\\\"token\\\"]: x = b'''\\ s://u:1@h/?key= --pass /* ' */ auth: "
                               "t[a, b] = (get('PW'), \\\n) PRIVATE KEY-----";
    struct secrets secrets = {0};
    struct arena arena = {0};
    for (size_t start = 0; start < sizeof text; start++) {
        for (size_t length = 0; start + length < sizeof text; length++) {
            char *part = strndup(text + start, length);
            assert_non_null(secrets_mask(&secrets, &arena, part));
            assert_non_null(secrets_mask_command(&secrets, &arena, (char *[]){part, part, NULL}));
            free(part);
        }
    }
    arena_free(&arena);
    secrets_free(&secrets);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_in_source_are_masked),
        cmocka_unit_test(every_literal_of_a_secrets_value_is_masked),
        cmocka_unit_test(a_secrets_default_is_masked),
        cmocka_unit_test(a_value_may_begin_in_the_lines_above),
        cmocka_unit_test(ordinary_source_stays),
        cmocka_unit_test(command_lines_keep_all_but_their_secrets),
        cmocka_unit_test(a_secret_variables_value_is_masked_anywhere),
        cmocka_unit_test(a_text_may_end_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
