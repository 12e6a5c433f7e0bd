/* `--generate-suppressions`: a rule for each finding. */
#include "report/escape.h"
#include "report/render.h"

struct rule_generation {
    struct text *text;
    const struct report *report;
    struct suppressions earlier; /* The rules that the text began with. */
    struct name_map written;     /* The text of each new rule. */
    struct arena arena;
};

static void add_rule(struct rule_generation *generation, const struct report_finding *finding,
                     const struct suppression_subject *subject) {
    struct text *text = generation->text, rule = {0};
    struct suppression_subject masked =
        report_mask_subject(generation->report, &generation->arena, subject);
    suppressions_write_rule(&rule, finding->kind, &masked);
    if (!name_map_get(&generation->written, rule.bytes, rule.length) &&
        !suppressions_match(&generation->earlier, finding->kind, subject) &&
        !suppressions_match(&generation->earlier, finding->kind, &masked)) {
        name_map_put(&generation->written, arena_string(&generation->arena, rule.bytes),
                     rule.length, text);
        text_add(text, text->length && !string_ends_with(text->bytes, "\n") ? "\n" : "");
        if (generation->earlier.version < SUPPRESSIONS_VERSION) {
            generation->earlier.version = SUPPRESSIONS_VERSION;
            text_format(text, "version %d\n", SUPPRESSIONS_VERSION);
        }
        text_add(text, "# ");
        escape_line(text, finding->title);
        /* A path that was made absolute has gained the name of the current folder. */
        text_format(
            text, "\n%s",
            secrets_mask_name(&generation->report->secrets, &generation->arena, rule.bytes));
    }
    text_free(&rule);
}

void render_suppressions(struct text *text, struct report *report) {
    struct rule_generation generation = {.text = text, .report = report};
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
