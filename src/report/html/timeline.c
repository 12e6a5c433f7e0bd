#include "report/html/parts.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

enum {
    WIDTH = 900,
    LABEL_WIDTH = 150,
    PLOT_WIDTH = WIDTH - LABEL_WIDTH - 4,
    ROW_HEIGHT = 22,
    AXIS_HEIGHT = 22,
    MEMORY_HEIGHT = 110,
    TICKS = 5,
    MOST_ROWS = 64,
    MOST_LISTED = 500,
};

/* A stream of one process, or that process's calls that are on no stream. */
struct timeline_row {
    const struct report_event *first;
};

struct html_timeline {
    const struct report_event *events;
    size_t event_count;
    uint64_t start, end, peak_bytes;
    struct timeline_row rows[MOST_ROWS];
    size_t row_count;
    bool several_processes, rows_omitted;
};

static bool same_process(const struct report_event *a, const struct report_event *b) {
    return a->pid == b->pid && string_equals(a->host ? a->host : "", b->host ? b->host : "");
}

/* `row_count` if the event has no row. */
static size_t find_row(const struct html_timeline *timeline, const struct report_event *event) {
    size_t index = 0;
    while (index < timeline->row_count && !(same_process(timeline->rows[index].first, event) &&
                                            timeline->rows[index].first->stream == event->stream))
        index++;
    return index;
}

static int compare_rows(const void *left, const void *right) {
    const struct report_event *a = ((const struct timeline_row *)left)->first;
    const struct report_event *b = ((const struct timeline_row *)right)->first;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->stream > b->stream) - (a->stream < b->stream);
}

static void survey(struct html_timeline *timeline) {
    timeline->start = UINT64_MAX;
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct report_event *event = &timeline->events[i];
        timeline->start = min_u64(timeline->start, event->start);
        timeline->end = max_u64(timeline->end, event->end + 1);
        timeline->peak_bytes = max_u64(timeline->peak_bytes, event->device_bytes);
        timeline->several_processes |= !same_process(event, timeline->events);
        if (find_row(timeline, event) < timeline->row_count)
            continue;
        if (timeline->row_count < MOST_ROWS)
            timeline->rows[timeline->row_count++].first = event;
        else
            timeline->rows_omitted = true;
    }
    qsort(timeline->rows, timeline->row_count, sizeof *timeline->rows, compare_rows);
}

static double position(const struct html_timeline *timeline, uint64_t time) {
    double fraction = (double)(time - timeline->start) / (double)(timeline->end - timeline->start);
    return LABEL_WIDTH + fraction * PLOT_WIDTH;
}

static void add_scaled(struct text *page, uint64_t amount, double step,
                       const char *const units[4]) {
    double value = (double)amount;
    int unit = 0;
    for (; unit < 3 && value >= step; unit++)
        value /= step;
    text_format(page, value < 100 ? "%.3g %s" : "%.0f %s", value, units[unit]);
}

static void add_duration(struct text *page, uint64_t nanoseconds) {
    add_scaled(page, nanoseconds, 1000, (const char *const[]){"ns", "&#181;s", "ms", "s"});
}

static void add_bytes(struct text *page, uint64_t bytes) {
    add_scaled(page, bytes, 1024, (const char *const[]){"bytes", "KiB", "MiB", "GiB"});
}

static void begin_chart(struct text *page, const struct html_timeline *timeline, const char *name,
                        size_t height) {
    text_format(page, "<figure id=\"%s\"><svg role=\"img\" viewBox=\"0 0 %d %zu\">\n", name, WIDTH,
                height + AXIS_HEIGHT);
    for (unsigned tick = 0; tick <= TICKS; tick++) {
        uint64_t elapsed = (timeline->end - timeline->start) / TICKS * tick;
        double x = position(timeline, timeline->start + elapsed);
        text_format(page,
                    "<path class=\"rule\" d=\"M%.1f 0V%zu\"/>"
                    "<text x=\"%.1f\" y=\"%zu\" text-anchor=\"%s\">",
                    x, height, x, height + AXIS_HEIGHT - 6, tick == TICKS ? "end" : "middle");
        add_duration(page, elapsed);
        text_add(page, "</text>\n");
    }
}

static void add_row_name(struct text *page, const struct html_timeline *timeline,
                         const struct report_event *event) {
    if (timeline->several_processes && event->rank != REPORT_UNKNOWN)
        text_format(page, "rank %d, ", event->rank);
    else if (timeline->several_processes)
        text_format(page, "%d, ", event->pid);
    if (event->stream > 0)
        text_format(page, "stream %d", event->stream);
    else
        text_add(page, event->stream ? "host" : "default stream");
}

static const char *style_of(const struct report_event *event) {
    if (strstr(event->call, "Launch"))
        return "launch";
    if (strstr(event->call, "Memcpy") || strstr(event->call, "Memset"))
        return "copy";
    return strcasestr(event->call, "alloc") || strstr(event->call, "Free") ? "memory" : "other";
}

static void add_call(struct text *page, const struct report_event *event) {
    html_add_words(page, "%s%s%s", event->call, event->detail ? " " : "",
                   event->detail ? event->detail : "");
}

static void add_bar(struct text *page, const struct html_timeline *timeline,
                    const struct report_event *event, size_t row) {
    double x = position(timeline, event->start), width = position(timeline, event->end) - x;
    text_format(page,
                "<rect class=\"%s\" x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\"><title>",
                style_of(event), x, row * ROW_HEIGHT + 3, width > 2 ? width : 2, ROW_HEIGHT - 6);
    add_call(page, event);
    if (event->line)
        html_add_words(page, " at %s:%" PRIu32, event->file, event->line);
    text_add(page, ", ");
    add_duration(page, event->end - event->start);
    text_add(page, "</title></rect>\n");
}

static void add_calls_chart(struct text *page, const struct html_timeline *timeline) {
    begin_chart(page, timeline, "calls", timeline->row_count * ROW_HEIGHT);
    for (size_t row = 0; row < timeline->row_count; row++) {
        text_format(page, "<text x=\"0\" y=\"%zu\">", (row + 1) * ROW_HEIGHT - 7);
        add_row_name(page, timeline, timeline->rows[row].first);
        text_add(page, "</text>\n");
    }
    for (size_t i = 0; i < timeline->event_count; i++) {
        size_t row = find_row(timeline, &timeline->events[i]);
        if (row < timeline->row_count)
            add_bar(page, timeline, &timeline->events[i], row);
    }
    text_add(
        page,
        "</svg>\n<figcaption><b class=\"launch\">Launches</b>, <b class=\"copy\">copies</b>, "
        "<b class=\"memory\">allocations and frees</b> and <b class=\"other\">other calls</b>, "
        "by the time that the host spent in each. Point at one for its line.");
    if (timeline->rows_omitted)
        text_format(page, " Only %d streams are drawn.", MOST_ROWS);
    text_add(page, "</figcaption></figure>\n");
}

static void add_memory_curve(struct text *page, const struct html_timeline *timeline,
                             const struct report_event *process) {
    double scale = (MEMORY_HEIGHT - 4.0) / (double)max_u64(timeline->peak_bytes, 1);
    uint64_t bytes = 0;
    text_format(page, "<path class=\"use\" d=\"M%d %d", LABEL_WIDTH, MEMORY_HEIGHT);
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct report_event *event = &timeline->events[i];
        if (!same_process(event, process) || event->device_bytes == bytes)
            continue;
        bytes = event->device_bytes;
        text_format(page, "H%.1fV%.1f", position(timeline, event->end),
                    MEMORY_HEIGHT - (double)bytes * scale);
    }
    text_format(page, "H%dV%dZ\"/>\n", LABEL_WIDTH + PLOT_WIDTH, MEMORY_HEIGHT);
}

static void add_memory_chart(struct text *page, const struct html_timeline *timeline) {
    begin_chart(page, timeline, "memory", MEMORY_HEIGHT);
    text_add(page, "<text x=\"0\" y=\"12\">peak ");
    add_bytes(page, timeline->peak_bytes);
    text_format(page, "</text><text x=\"0\" y=\"%d\">0</text>\n", MEMORY_HEIGHT);
    for (size_t row = 0; row < timeline->row_count; row++)
        if (!row || !same_process(timeline->rows[row].first, timeline->rows[row - 1].first))
            add_memory_curve(page, timeline, timeline->rows[row].first);
    text_format(page, "</svg>\n<figcaption>Device memory in use%s.</figcaption></figure>\n",
                timeline->several_processes ? ", with a curve for each process" : "");
}

static void add_list(struct text *page, const struct html_timeline *timeline) {
    size_t count = min_u64(timeline->event_count, MOST_LISTED);
    text_format(page,
                "<details><summary>The %s%zu calls as a list</summary><table>\n"
                "<tr><th>At<th>Took<th>Where<th>Call<th>Line\n",
                count < timeline->event_count ? "first " : "", count);
    for (const struct report_event *event = timeline->events; count--; event++) {
        text_add(page, "<tr><td>");
        add_duration(page, event->start - timeline->start);
        text_add(page, "<td>");
        add_duration(page, event->end - event->start);
        text_add(page, "<td>");
        add_row_name(page, timeline, event);
        text_add(page, "<td>");
        add_call(page, event);
        text_add(page, "<td>");
        if (event->line)
            html_add_words(page, "%s:%" PRIu32, event->file, event->line);
        text_add(page, "\n");
    }
    text_add(page, "</table></details>\n");
}

void html_add_timeline(struct text *page, const struct report *report) {
    if (!report->events.count)
        return;
    struct html_timeline timeline = {.events = report->events.items,
                                     .event_count = report->events.count};
    survey(&timeline);
    text_add(page, "<section>\n<h2>Timeline</h2>\n");
    if (report->omitted_events)
        text_format(page, "<p class=\"faint\">%" PRIu64 " later calls are left out.</p>\n",
                    report->omitted_events);
    add_calls_chart(page, &timeline);
    add_memory_chart(page, &timeline);
    add_list(page, &timeline);
    text_add(page, "</section>\n");
}
