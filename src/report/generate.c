/* `--generate-suppressions`: a rule for each finding. */
#include "report/escape.h"
#include "report/render.h"

struct rule_generation {
    struct text *text;
    struct suppressions earlier; /* The rules that the text began with. */
    struct name_map written;     /* The text of each new rule. */
    struct arena arena;
};

static void add_rule(struct rule_generation *generation, const struct report_finding *finding,
                     const struct suppression_subject *subject) {
    struct text *text = generation->text, rule = {0};
    suppressions_write_rule(&rule, finding->kind, subject);
    if (!name_map_get(&generation->written, rule.bytes, rule.length) &&
        !suppressions_match(&generation->earlier, finding->kind, subject)) {
        name_map_put(&generation->written, arena_string(&generation->arena, rule.bytes),
                     rule.length, text);
        text_add(text, text->length && !string_ends_with(text->bytes, "\n") ? "\n" : "");
        if (generation->earlier.version < SUPPRESSIONS_VERSION) {
            generation->earlier.version = SUPPRESSIONS_VERSION;
            text_format(text, "version %d\n", SUPPRESSIONS_VERSION);
        }
        text_add(text, "# ");
        escape_line(text, finding->title);
        text_format(text, "\n%s", rule.bytes);
    }
    text_free(&rule);
}

void render_suppressions(struct text *text, struct report *report) {
    struct rule_generation generation = {.text = text};
    struct text error = {0};
    suppressions_parse(&generation.earlier, text_string(text), &error);
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct report_finding *finding = report->findings.items[i];
        for (size_t each = 0; each < finding->subjects.count; each++)
            add_rule(&generation, finding, &finding->subjects.items[each]);
    }
    text_free(&error);
    suppressions_free(&generation.earlier);
    name_map_free(&generation.written);
    arena_free(&generation.arena);
}
