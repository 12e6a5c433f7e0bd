/* The pictures that are mostly words. They are boxes and not SVG, so that they fit any width. */
#include "report/html/parts.h"

#include "base/numbers.h"
#include "report/escape.h"

#include <inttypes.h>
#include <string.h>

void html_add_trail(struct text *page, const struct report_finding *finding) {
    size_t start = report_trail_start(finding);
    if (!finding->trail.count)
        return;
    text_add(page, "<figure class=\"trail\"><figcaption>");
    escape_html(page, start && start < finding->notes.count ? finding->notes.items[start - 1] : "");
    text_add(page, "</figcaption><ol>\n");
    for (size_t i = 0; i < finding->trail.count; i++) {
        const struct report_step *step = &finding->trail.items[i];
        const struct report_step *before = i ? step - 1 : NULL;
        text_add(page, "<li><div>");
        escape_html(page, step->text);
        text_add(page, "</div>");
        if (step->place.line && !(before && frame_is_same_line(&before->place, &step->place))) {
            text_add(page, "<div class=\"place\">");
            html_add_place(page, &step->place);
            text_add(page, "</div>");
            if (step->source)
                html_add_source(page, step->place.line, step->source);
        }
        text_add(page, "</li>\n");
    }
    text_add(page, "</ol></figure>\n");
}

/* Each line of the mark's text is an element of its own. */
static void add_lines(struct text *page, const struct finding_mark *mark) {
    for (const char *line = mark->text; *line;) {
        size_t length = strcspn(line, "\n");
        text_add(page, "<span>");
        html_add_words(page, "%.*s", (int)length, line);
        text_add(page, "</span>");
        line += length + (line[length] == '\n');
    }
}

static void add_box(struct text *page, const struct finding_mark *mark) {
    text_format(page, "<div class=\"%s\">", finding_mark_roles[mark->role]);
    add_lines(page, mark);
    text_add(page, "</div>\n");
}

static const struct finding_mark *find_mark(const struct finding_picture *picture,
                                            enum finding_mark_role role, unsigned skipped) {
    for (uint32_t i = 0; i < picture->mark_count; i++)
        if (picture->marks[i].role == role && !skipped--)
            return &picture->marks[i];
    return NULL;
}

static void add_race(struct text *page, const struct finding_picture *picture) {
    const struct finding_mark *first = find_mark(picture, FINDING_MARK_ACCESS, 0),
                              *second = find_mark(picture, FINDING_MARK_ACCESS, 1),
                              *order = find_mark(picture, FINDING_MARK_ORDER, 0);
    if (!second || !order)
        return;
    text_add(page, "<figure><div class=\"race\">\n");
    add_box(page, first);
    add_box(page, order);
    add_box(page, second);
    text_add(page, "</div><figcaption>Either access may come first.</figcaption></figure>\n");
}

static void add_holders(struct text *page, const struct finding_picture *picture) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < picture->mark_count; i++)
        most = max_u64(most, picture->marks[i].bytes);
    if (!most)
        return;
    text_add(page, "<figure><div class=\"holders\">\n");
    for (uint32_t i = 0; i < picture->mark_count; i++) {
        const struct finding_mark *mark = &picture->marks[i];
        text_add(page, "<div>");
        add_lines(page, mark);
        text_format(page, "<span class=\"bar %s\" style=\"width:%.1f%%\"></span></div>\n",
                    finding_mark_roles[mark->role], 100 * (double)mark->bytes / (double)most);
    }
    text_add(page, "</div><figcaption>Who holds the memory, and in red what was asked for."
                   "</figcaption></figure>\n");
}

static void add_hole(struct text *page, const struct finding_picture *picture) {
    enum { MOST_CELL_PIXELS = 22 };
    const struct finding_hole *hole = &picture->hole;
    if (!hole->cells)
        return;
    text_format(page,
                "<figure><div class=\"hole\" role=\"img\" style=\"grid-template-columns:"
                "repeat(%" PRIu32 ",minmax(0,%dpx))\">",
                hole->cells_across, MOST_CELL_PIXELS);
    for (const char *cell = hole->cells; *cell; cell++)
        text_format(page, "<span class=\"%s\"></span>",
                    *cell == FINDING_CELL_WRITTEN ? "written"
                    : *cell == FINDING_CELL_MIXED ? "mixed"
                                                  : "unwritten");
    text_add(page, "</div>\n<figcaption>");
    html_add_words(page, "%s, ", picture->array ? picture->array : "The array");
    if (hole->rows > 1)
        text_format(page, "%" PRIu64 " rows of ", hole->rows);
    text_format(
        page, "%" PRIu64 ". In red: what nothing wrote%s.</figcaption></figure>\n", hole->columns,
        strchr(hole->cells, FINDING_CELL_MIXED) ? "; a striped cell is written in part" : "");
}

void html_add_figures(struct text *page, const struct finding_picture *picture) {
    add_race(page, picture);
    add_holders(page, picture);
    add_hole(page, picture);
}
