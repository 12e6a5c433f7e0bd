/* Accesses are kept whole, strides and all, in two interval trees. One is dropped, or cut, when a
 * later one that it comes before stands for it. */
#include "checks/order/history.h"

#include "base/heap.h"
#include "ledger/work.h"

#include "base/numbers.h"

/* A read looks for earlier reads to drop among at most this many that it does not follow. */
enum { MOST_FOREIGN_READS = 8, SWEEP_SLACK = 1024 };

/* A node of a treap, ordered by address and then by `key`. */
struct history_access {
    struct span span;
    struct history_author author;
    uint64_t key;
    uint64_t furthest; /* The highest end in its subtree. */
    struct history_access *children[2];
};

typedef VECTOR(struct history_access *) access_list;

/* ---- The trees ---- */

static uint64_t key_of(const struct span *span, uint32_t slot) {
    uint64_t shape = hash_step(hash_step(span->size, span->stride), span->count);
    return hash_step(hash_step(shape, span->address), slot);
}

static int side_for(const struct history_access *node, uint64_t address, uint64_t key) {
    return address != node->span.address ? address > node->span.address : key > node->key;
}

static struct history_access *refresh(struct history_access *node) {
    node->furthest = span_end(&node->span);
    for (int side = 0; side < 2; side++)
        if (node->children[side])
            node->furthest = max_u64(node->furthest, node->children[side]->furthest);
    return node;
}

static struct history_access *insert(struct history_access *root, struct history_access *node) {
    if (!root) {
        node->children[0] = node->children[1] = NULL;
        return refresh(node);
    }
    int side = side_for(root, node->span.address, node->key);
    struct history_access *child = root->children[side] = insert(root->children[side], node);
    if (child->key <= root->key)
        return refresh(root);
    root->children[side] = child->children[!side];
    child->children[!side] = refresh(root);
    return refresh(child);
}

static struct history_access *merge(struct history_access *low, struct history_access *high) {
    if (!low || !high)
        return low ? low : high;
    if (low->key > high->key) {
        low->children[1] = merge(low->children[1], high);
        return refresh(low);
    }
    high->children[0] = merge(low, high->children[0]);
    return refresh(high);
}

static struct history_access *take_out(struct history_access *root, struct history_access *node) {
    if (root == node)
        return merge(node->children[0], node->children[1]);
    int side = side_for(root, node->span.address, node->key);
    root->children[side] = take_out(root->children[side], node);
    return refresh(root);
}

static struct history_access *find_same(struct history_access *node, const struct span *span,
                                        uint64_t key) {
    while (node && (node->span.address != span->address || node->key != key))
        node = node->children[side_for(node, span->address, key)];
    return node;
}

/* Visits those whose extent overlaps [start, end), until `visit` gives false; then gives false. */
static bool visit_overlapping(struct history_access *node, uint64_t start, uint64_t end,
                              bool (*visit)(void *data, struct history_access *access),
                              void *data) {
    for (; node && node->furthest > start; node = node->children[1]) {
        if (!visit_overlapping(node->children[0], start, end, visit, data))
            return false;
        if (node->span.address >= end)
            break;
        if (span_end(&node->span) > start && !visit(data, node))
            return false;
    }
    return true;
}

/* ---- Accesses ---- */

static struct history_access **tree_for(struct history *history, const struct span *span) {
    return span->written ? &history->writes : &history->reads;
}

static void remember(struct history *history, const struct span *span,
                     const struct history_author *author) {
    /* Two masks of one shape differ, so neither renews the other. */
    uint64_t key = hash_step(key_of(span, author->slot), span->mask ? author->tick : 0);
    struct history_access **tree = tree_for(history, span);
    struct history_access *access = find_same(*tree, span, key);
    if (access && access->author.tick >= author->tick)
        return;
    work_retain(author->work);
    if (access) {
        work_release(access->author.work);
        access->author = *author;
        return;
    }
    access = heap_resize(NULL, sizeof *access);
    *access = (struct history_access){.span = span_copy(span), .author = *author, .key = key};
    *tree = insert(*tree, access);
    history->count++;
}

static void destroy(struct history_access *access) {
    work_release(access->author.work);
    free(access->span.mask);
    free(access);
}

static bool is_in(const struct history_access *access, const struct clock *clock) {
    return access->author.tick <= clock_get(clock, access->author.slot);
}

static bool has_shape_of(const struct span *a, const struct span *b) {
    return !a->mask && !b->mask && a->address == b->address && a->size == b->size &&
           a->count == b->count && (a->count == 1 || a->stride == b->stride);
}

static bool covers(const struct span *span, const struct span *other) {
    return has_shape_of(span, other) ||
           (span->count == 1 && !span->mask && span->address <= other->address &&
            span_end(span) >= span_end(other));
}

struct history_search {
    const struct history_update *update;
    const struct span *span;
    unsigned foreign_reads;
    access_list outdated;
};

static bool examine(void *data, struct history_access *access) {
    struct history_search *search = data;
    const struct history_update *update = search->update;
    const struct span *span = search->span, *earlier = &access->span;
    bool is_own = access->author.slot == update->author.slot;
    struct history_conflict conflict = {access->author, earlier->written, span->written, 0, 0};
    if (is_own && span->written == earlier->written && has_shape_of(span, earlier))
        return true; /* It is renewed in place. */
    if (is_in(access, update->finished)) {
        VECTOR_PUSH(&search->outdated, access);
    } else if (is_own || is_in(access, update->before)) {
        if ((span->written || !earlier->written) &&
            (covers(span, earlier) || earlier->mask ||
             (span->count == 1 && !span->mask && earlier->count == 1)))
            VECTOR_PUSH(&search->outdated, access);
    } else if (!span->written && !earlier->written) {
        return ++search->foreign_reads < MOST_FOREIGN_READS;
    } else if (span_overlap(span, earlier, &conflict.start, &conflict.end)) {
        update->on_conflict(update->data, &conflict);
        /* One that has had its finding need not have another for each later write. */
        if (span->written && covers(span, earlier))
            VECTOR_PUSH(&search->outdated, access);
    }
    return true;
}

/* Keeps what lies on either side of the span. */
static void cut(struct history *history, struct history_access *access, const struct span *span,
                const struct clock *finished) {
    bool stays = !is_in(access, finished) && !covers(span, &access->span);
    if (stays && access->span.mask && span_subtract(&access->span, span))
        return;
    struct history_access **tree = tree_for(history, &access->span);
    *tree = take_out(*tree, access);
    history->count--;
    uint64_t start = access->span.address, end = span_end(&access->span);
    if (stays && !access->span.mask) {
        struct span head = span_of(start, span->address - start, access->span.written);
        struct span tail = span_of(span_end(span), end - span_end(span), access->span.written);
        if (start < span->address)
            remember(history, &head, &access->author);
        if (span_end(span) < end)
            remember(history, &tail, &access->author);
    }
    destroy(access);
}

/* Drops the finished accesses, or all for a null clock. */
static struct history_access *sweep(struct history *history, struct history_access *node,
                                    const struct clock *finished) {
    if (!node)
        return NULL;
    for (int side = 0; side < 2; side++)
        node->children[side] = sweep(history, node->children[side], finished);
    if (finished && !is_in(node, finished))
        return refresh(node);
    struct history_access *rest = merge(node->children[0], node->children[1]);
    history->count--;
    destroy(node);
    return rest;
}

static void sweep_both(struct history *history, const struct clock *finished) {
    history->reads = sweep(history, history->reads, finished);
    history->writes = sweep(history, history->writes, finished);
    history->count_after_sweep = history->count;
}

void history_add(struct history *history, const struct history_update *update,
                 const struct span *span) {
    if (!span->size)
        return;
    struct history_search search = {.update = update, .span = span};
    visit_overlapping(history->writes, span->address, span_end(span), examine, &search);
    visit_overlapping(history->reads, span->address, span_end(span), examine, &search);
    for (size_t i = 0; i < search.outdated.count; i++)
        cut(history, search.outdated.items[i], span, update->finished);
    VECTOR_FREE(&search.outdated);
    remember(history, span, &update->author);
    if (update->finished && history->count > 2 * history->count_after_sweep + SWEEP_SLACK)
        sweep_both(history, update->finished);
}

struct writer_search {
    const struct span *span;
    const struct clock *finished;
};

static bool is_no_writer(void *data, struct history_access *access) {
    const struct writer_search *search = data;
    uint64_t start, end;
    return is_in(access, search->finished) ||
           !span_overlap(search->span, &access->span, &start, &end);
}

bool history_has_writer(const struct history *history, const struct span *span,
                        const struct clock *finished) {
    return !visit_overlapping(history->writes, span->address, span_end(span), is_no_writer,
                              &(struct writer_search){span, finished});
}

void history_clear(struct history *history) {
    sweep_both(history, NULL);
}
