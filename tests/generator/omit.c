/* Chooses an ordering to leave out, by trying each in the model.
 *
 * The choice is fair to cuwhy: it must leave a pair that conflicts in bytes which cuwhy knows of,
 * with no order between them even by what cuwhy may presume. It knows the bytes of every copy and
 * fill, and on the virtual GPU of every kernel. On a card it is sure only of what a kernel's first
 * thread touches. It does not know what a callback touches, and sees host code only in part. */
#include "model.h"
#include "random.h"

#include <stdio.h>
#include <stdlib.h>

struct trial {
    struct program program;
    struct model promised, presumed, observed;
    bool on_card;
};

static struct work known_part(struct work work, bool on_card) {
    if (work.kind == CALLBACK || work.kind == HOST_CODE || work.kind == MAP)
        work.part_count = 0;
    if (work.kind == KERNEL && on_card) {
        struct part *part = work.parts;
        part->to.words = part->from.words = (struct set){0};
        set_add(&part->to.words, part->to.first);
        set_add(&part->from.words, part->from.first);
    }
    return work;
}

/* A callback or a wait on a value may last until the host has seen other work end. On a card, any
 * kernel that is submitted meanwhile may also be what writes the value. */
static bool may_wait_for(const struct trial *trial, int waiter, int other) {
    const struct vertex *vertices = trial->presumed.vertices;
    for (int i = 0; i < waiter; i++) {
        const struct vertex *hold = &vertices[i];
        int ends = trial->observed.vertices[i].seen_at;
        if (!set_has(&vertices[waiter].before, i) || !(hold->calls_host || hold->awaits_unknown))
            continue;
        if (vertices[other].seen_at < ends ||
            (trial->on_card && hold->awaits_unknown && vertices[other].action < ends))
            return true;
    }
    return false;
}

static bool must_be_found(const struct trial *trial, int first, int second) {
    const struct vertex *vertices = trial->presumed.vertices;
    struct work a = known_part(trial->program.works[vertices[first].work], trial->on_card);
    struct work b = known_part(trial->program.works[vertices[second].work], trial->on_card);
    return works_conflict(&a, &b) && !set_has(&vertices[second].before, first) &&
           !may_wait_for(trial, first, second) && !may_wait_for(trial, second, first);
}

static bool races(const struct trial *trial, int first, int second) {
    const struct vertex *a = &trial->promised.vertices[first];
    const struct vertex *b = &trial->promised.vertices[second];
    return a->work >= 0 && b->work >= 0 && !set_has(&b->before, first) &&
           works_conflict(&trial->program.works[a->work], &trial->program.works[b->work]);
}

static bool changes_memory(const struct trial *trial, int vertex) {
    return trial->program.works[trial->promised.vertices[vertex].work].kind >= ALLOCATE;
}

/* Work that runs late, on a card or behind a wait, may find its memory gone and fail. */
static bool is_fair(struct trial *trial) {
    model_start(&trial->promised, &trial->program, PROMISED);
    model_start(&trial->presumed, &trial->program, PRESUMED);
    model_start(&trial->observed, &trial->program, OBSERVED);
    for (int i = 0; i < trial->program.action_count; i++) {
        model_step(&trial->promised, i);
        model_step(&trial->presumed, i);
        model_step(&trial->observed, i);
    }
    bool has_pair = false, has_holds = false, may_lose_memory = false;
    for (int second = 0; second < trial->promised.vertex_count; second++) {
        const struct vertex *vertex = &trial->presumed.vertices[second];
        has_holds |= vertex->calls_host || vertex->awaits_unknown;
        for (int first = 0; first < second; first++) {
            if (!races(trial, first, second))
                continue;
            has_pair |= must_be_found(trial, first, second);
            may_lose_memory |= changes_memory(trial, first) || changes_memory(trial, second);
        }
    }
    return has_pair && !(may_lose_memory && (has_holds || trial->on_card));
}

/* Candidates are the actions, and then every edge that an executable graph could have. */
enum { CANDIDATES = MOST_ACTIONS + EXECUTABLES * MOST_NODES * MOST_NODES };

static bool leave_out(struct program *program, int candidate, char *what, size_t size) {
    if (candidate < MOST_ACTIONS) {
        struct action *action = &program->actions[candidate];
        if (candidate >= program->action_count || action->kind >= ORDERING_KINDS)
            return false;
        snprintf(what, size, "action %d", candidate);
        action->kind = HAND_OVER;
        return true;
    }
    int edge = candidate - MOST_ACTIONS, executable = edge / (MOST_NODES * MOST_NODES);
    int from = edge % MOST_NODES, to = edge / MOST_NODES % MOST_NODES;
    bool is_there = false;
    for (struct graph *graph = program->graphs; graph < program->graphs + program->graph_count;
         graph++) {
        if (graph->executable == executable && graph->nodes[to].dependencies >> from & 1) {
            graph->nodes[to].dependencies &= ~(1U << from);
            is_there = true;
        }
    }
    snprintf(what, size, "the edge from node %d to node %d of graph %d", from, to, executable);
    return is_there;
}

static void print_pairs(const struct trial *trial) {
    const struct vertex *vertices = trial->promised.vertices;
    for (int second = 0; second < trial->promised.vertex_count; second++)
        for (int first = 0; first < second; first++)
            if (races(trial, first, second))
                printf("race work_0x%02x work_0x%02x\n", vertices[first].work,
                       vertices[second].work);
}

bool omit_ordering(struct program *program, uint64_t seed, bool on_card) {
    static struct trial trial;
    int left[CANDIDATES];
    char what[80];
    for (int i = 0; i < CANDIDATES; i++)
        left[i] = i;
    trial.on_card = on_card;
    trial.program = *program;
    for (int count = CANDIDATES; count; count--) {
        int *drawn = &left[random_below(&seed, count)], candidate = *drawn;
        *drawn = left[count - 1];
        if (!leave_out(&trial.program, candidate, what, sizeof what))
            continue;
        if (is_fair(&trial)) {
            printf("left out %s\n", what);
            print_pairs(&trial);
            *program = trial.program;
            /* Another thread's wait could otherwise come early, and hide the race. */
            program->takes_turns = true;
            return true;
        }
        trial.program = *program;
    }
    return false;
}
