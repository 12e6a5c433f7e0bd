/* generated SEED [omit | omit-on-card] [list]
 *
 * Makes a correct CUDA program from the seed and runs it. It prints a digest of all its buffers,
 * and "ok" if they are what the host computes. With `omit` it first leaves out one ordering, and
 * prints each pair of work that has no order then. `list` prints the program and does not run it.
 *
 *     cc -g -pthread -I$CUDA/include tests/generator/[a-z]*.c -L$CUDA/lib64/stubs -lcuda
 */
#include "program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

static void list_region(const char *role, const struct region *region) {
    if (region->buffer >= 0)
        printf(" %s %d[%d + %d * (x < %d) + %d * (y < %d)]", role, region->buffer, region->first,
               region->step, region->width, region->pitch, region->rows);
}

static void list_work(const struct program *program, int number) {
    static const char *const kinds[] = {"kernel",    "copy",     "batch", "fill", "callback",
                                        "host code", "allocate", "free",  "map"};
    const struct work *work = &program->works[number];
    printf(" work_0x%02x %s%s", number, work->is_plain ? "plain " : "", kinds[work->kind]);
    for (int i = 0; i < work->part_count; i++) {
        list_region("to", &work->parts[i].to);
        list_region("from", &work->parts[i].from);
    }
}

static void list_graph(const struct program *program, const struct graph *graph) {
    static const char *const types[] = {"", " empty", " record", " wait"};
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        printf("\n      node %d of graph %d after %#x%s%s%s", i, graph->executable,
               node->dependencies, graph->child >> i & 1 ? " in child" : "",
               node->is_disabled ? " disabled" : "", types[node->type]);
        if (node->type == NODE_WORK)
            list_work(program, node->subject);
        else
            printf(" %d", node->subject);
    }
}

static void list(const struct program *program) {
    static const char *const kinds[] = {"wait for event",
                                        "wait for value",
                                        "record",
                                        "host waits for event",
                                        "host waits for stream",
                                        "host waits for context",
                                        "host waits for copy",
                                        "host waits for callback",
                                        "host waits for value",
                                        "hand over",
                                        "submit",
                                        "write value",
                                        "gate",
                                        "prefetch",
                                        "free spare",
                                        "renew stream",
                                        "renew event",
                                        "instantiate",
                                        "launch graph",
                                        "update graph",
                                        "update node",
                                        "enable node"};
    for (int i = 0; i < program->action_count; i++) {
        const struct action *action = &program->actions[i];
        printf("%3d: thread %d, stream %2d: %s", i, action->thread, action->stream,
               kinds[action->kind]);
        if (action->kind == WORK)
            list_work(program, action->subject);
        else if (action->kind == LAUNCH_GRAPH)
            list_graph(program, &program->graphs[action->subject]);
        else
            printf(" %d", action->subject);
        printf("\n");
    }
}

/* Prints their digest, and the first word that is wrong. */
static bool compare(const struct program *program, buffer_words *got, buffer_words *expected) {
    uint64_t digest = 0xcbf29ce484222325U;
    bool is_same = true;
    for (int buffer = 0; buffer < program->buffer_count; buffer++) {
        for (int i = 0; i < WORDS && !program->buffers[buffer].is_freed; i++) {
            digest = (digest ^ got[buffer][i]) * 0x100000001b3U;
            if (is_same && got[buffer][i] != expected[buffer][i]) {
                printf("word %d of buffer %d is %#x, not %#x\n", i, buffer, got[buffer][i],
                       expected[buffer][i]);
                is_same = false;
            }
        }
    }
    printf("digest %016" PRIx64 "\n", digest);
    return is_same;
}

int main(int count, char **arguments) {
    static struct program program;
    static buffer_words got[MOST_BUFFERS], expected[MOST_BUFFERS];
    char *end = NULL;
    uint64_t seed = count > 1 ? strtoull(arguments[1], &end, 10) : 0;
    bool lists = count > 2 && !strcmp(arguments[count - 1], "list");
    bool omits = count - lists == 3, on_card = omits && !strcmp(arguments[2], "omit-on-card");
    if (!end || end == arguments[1] || *end || count - lists > 3 ||
        (omits && !on_card && strcmp(arguments[2], "omit") != 0)) {
        fputs("usage: generated SEED [omit | omit-on-card] [list]\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(PATIENCE_SECONDS);
    generate(&program, seed);
    if (omits && !omit_ordering(&program, seed, on_card))
        puts("nothing to leave out");
    if (lists) {
        list(&program);
        return 0;
    }
    bytes_at_start(&program, got);
    run(&program, got);
    bytes_at_end(&program, expected);
    bool is_right = compare(&program, got, expected);
    if (is_right)
        puts("ok");
    return !is_right && !omits;
}
