#include "report/html/parts.h"

#include "base/numbers.h"

#include <inttypes.h>

/* In the SVG's own units. The grid and the block lie side by side, above the array. */
enum {
    WIDTH = 900,
    PANEL_WIDTH = 420,
    PANEL_TOP = 22,
    PANEL_HEIGHT = 130,
    LARGEST_CELL = 26,
    MOST_CELLS_ACROSS = 32,
    ARRAY_HEIGHT = 22,
    LEAST_FAULT_WIDTH = 8,
};

struct picture_point {
    double x, y;
};

/* A grid of blocks or a block of threads, as rows of cells. */
struct picture_lattice {
    uint64_t columns, rows, column, row;
    uint64_t across, down; /* How many members one cell stands for. */
};

static struct picture_lattice lay_out(const uint32_t size[3], const uint32_t marked[3]) {
    uint64_t width = max_u64(size[0], 1), height = max_u64(size[1], 1);
    struct picture_lattice lattice = {.across = 1, .down = 1};
    if (height == 1) {
        /* One long row is wrapped, so that a row of threads is a warp. */
        lattice.across = divide_up(width, MOST_CELLS_ACROSS * MOST_CELLS_ACROSS);
        uint64_t cells = divide_up(width, lattice.across), index = marked[0] / lattice.across;
        lattice.columns = min_u64(cells, MOST_CELLS_ACROSS);
        lattice.rows = divide_up(cells, lattice.columns);
        lattice.column = index % lattice.columns;
        lattice.row = index / lattice.columns;
        return lattice;
    }
    lattice.across = divide_up(width, MOST_CELLS_ACROSS);
    lattice.down = divide_up(height, MOST_CELLS_ACROSS);
    lattice.columns = divide_up(width, lattice.across);
    lattice.rows = divide_up(height, lattice.down);
    lattice.column = marked[0] / lattice.across;
    lattice.row = marked[1] / lattice.down;
    return lattice;
}

static void add_rectangle(struct text *page, const char *style, struct picture_point corner,
                          double width, double height) {
    text_format(page, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>",
                style, corner.x, corner.y, width, height);
}

static void add_coordinates(struct text *page, const uint32_t values[3], const uint32_t size[3],
                            const char *separator) {
    int axes = size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1;
    for (int axis = 0; axis < axes; axis++)
        text_format(page, "%s%" PRIu32, axis ? separator : "", values[axis]);
}

static double smaller(double a, double b) {
    return a < b ? a : b;
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

/* Only the first thread at fault and their number are known. That names them all when it is every
 * thread from the first to the end of the grid, as in the commonest overrun. */
static bool whole_tail_is_at_fault(const struct report_finding *finding) {
    const struct finding_picture *picture = &finding->picture;
    for (int axis = 1; axis < 3; axis++)
        if (picture->grid[axis] > 1 || picture->block[axis] > 1)
            return false;
    uint64_t blocks = picture->grid[0] - picture->first_block[0];
    return !finding->repeats &&
           finding->count == blocks * picture->block[0] - picture->first_thread[0];
}

/* Returns the middle of the marked cell, and raises `bottom` to the panel's. */
static struct picture_point add_panel(struct text *page, double left, const char *member,
                                      const uint32_t size[3], const uint32_t marked[3],
                                      bool marks_tail, double *bottom) {
    struct picture_lattice lattice = lay_out(size, marked);
    text_format(page, "<text x=\"%.0f\" y=\"13\">%s ", left, member);
    add_coordinates(page, marked, size, ", ");
    text_add(page, " of ");
    add_coordinates(page, size, size, " &#215; ");
    if (lattice.across * lattice.down > 1)
        text_format(page, " (a cell is %" PRIu64 " %ss)", lattice.across * lattice.down, member);
    text_add(page, "</text>\n");

    double width = smaller((double)PANEL_WIDTH / (double)lattice.columns, LARGEST_CELL);
    double height = smaller((double)PANEL_HEIGHT / (double)lattice.rows, width);
    uint64_t cells = lattice.columns * lattice.rows;
    if (size[1] <= 1)
        cells = min_u64(cells, divide_up(size[0], lattice.across));
    uint64_t first_marked = lattice.row * lattice.columns + lattice.column;
    for (uint64_t cell = 0; cell < cells; cell++) {
        uint64_t column = cell % lattice.columns, row = cell / lattice.columns;
        bool is_marked = cell == first_marked || (marks_tail && cell > first_marked);
        struct picture_point corner = {left + (double)column * width,
                                       PANEL_TOP + (double)row * height};
        add_rectangle(page, is_marked ? "fault" : "cell", corner, width - 1, height - 1);
    }
    *bottom = larger(*bottom, PANEL_TOP + (double)lattice.rows * height);
    return (struct picture_point){left + ((double)lattice.column + 0.5) * width,
                                  PANEL_TOP + ((double)lattice.row + 0.5) * height};
}

static void add_link(struct text *page, struct picture_point from, struct picture_point to) {
    text_format(page, "<path class=\"link\" d=\"M%.1f %.1fL%.1f %.1f\"/>\n", from.x, from.y, to.x,
                to.y);
}

static void add_array_labels(struct text *page, const struct finding_picture *picture, double top,
                             bool fault_is_left) {
    const char *name = picture->array ? picture->array : "the array";
    const char *left = "x=\"0\"", *right = "x=\"100%\" text-anchor=\"end\"";
    text_format(page, "<text %s y=\"%.0f\">", fault_is_left ? right : left, top);
    html_add_words(page, "%s: %" PRIu64 " elements", name, picture->element_count);
    text_format(page, "</text><text %s y=\"%.0f\">reached: %" PRId64, fault_is_left ? left : right,
                top, picture->lowest_index);
    if (picture->highest_index != picture->lowest_index)
        text_format(page, " to %" PRId64, picture->highest_index);
    text_add(page, "</text>\n");
}

/* Returns the top middle of the part that the faulting threads reached. */
static struct picture_point add_array(struct text *page, const struct finding_picture *picture,
                                      double top) {
    double count = (double)picture->element_count;
    double lowest = (double)picture->lowest_index, end = (double)picture->highest_index + 1;
    double from = smaller(lowest, 0), span = larger(larger(end, count) - from, 1);
    double scale = (WIDTH - LEAST_FAULT_WIDTH) / span;
    double margin = lowest < 0 ? LEAST_FAULT_WIDTH : 0;
    add_rectangle(page, "cell", (struct picture_point){margin - from * scale, top},
                  larger(count * scale, 2), ARRAY_HEIGHT);
    struct picture_point corner = {(lowest - from) * scale, top};
    double width = larger((end - lowest) * scale, LEAST_FAULT_WIDTH);
    add_rectangle(page, "fault", corner, width, ARRAY_HEIGHT);
    add_array_labels(page, picture, top + ARRAY_HEIGHT + 15, lowest < 0);
    return (struct picture_point){corner.x + width / 2, top};
}

void html_add_picture(struct text *page, const struct report_finding *finding) {
    const struct finding_picture *picture = &finding->picture;
    /* A race has a picture of its own. */
    if (!picture->grid[0] || picture->mark_count)
        return;
    struct text shapes = {0};
    double bottom = 0;
    bool tail = whole_tail_is_at_fault(finding);
    struct picture_point block =
        add_panel(&shapes, 0, "block", picture->grid, picture->first_block, tail, &bottom);
    struct picture_point thread = add_panel(&shapes, WIDTH - PANEL_WIDTH, "thread", picture->block,
                                            picture->first_thread, tail, &bottom);
    add_link(&shapes, block, (struct picture_point){WIDTH - PANEL_WIDTH, PANEL_TOP});
    bool has_array = picture->element_count;
    if (has_array) {
        add_link(&shapes, thread, add_array(&shapes, picture, bottom + ARRAY_HEIGHT));
        bottom += 3 * ARRAY_HEIGHT;
    }
    text_format(page,
                "<figure class=\"picture\"><div class=\"drawing\">"
                "<svg role=\"img\" viewBox=\"0 0 %d %.0f\">\n%s</svg></div>\n"
                "<figcaption>In red: %s%s."
                "</figcaption></figure>\n",
                WIDTH, bottom, shapes.bytes,
                tail ? "the blocks at fault, the threads at fault in the first of them"
                     : "the first thread at fault, in its grid and its block",
                has_array ? ", and the elements that the threads at fault reached" : "");
    text_free(&shapes);
}
