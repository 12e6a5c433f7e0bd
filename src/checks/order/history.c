/* Accesses are kept whole, strides and all, in three interval trees. One is dropped, or cut, when a
 * later one that it comes before stands for it. */
#include "checks/order/history.h"

#include "base/heap.h"
#include "checks/order/access_tree.h"
#include "ledger/work.h"

/* A read or an atomic looks for earlier ones to drop among at most this many that it does not
 * follow. */
enum { MOST_FOREIGN = 8, SWEEP_SLACK = 1024 };

/* Racing accesses are kept until their finding stands, but only so many for the same bytes. */
enum { MOST_OVERTAKEN = 8 };

typedef VECTOR(struct history_access *) access_list;

static uint64_t key_of(const struct span *span, uint32_t slot) {
    uint64_t shape = hash_step(hash_step(span->size, span->stride), span->count);
    return hash_step(hash_step(shape, span->address), slot);
}

static struct history_access **tree_for(struct history *history, const struct span *span) {
    return span->is_atomic ? &history->updates : span->written ? &history->writes : &history->reads;
}

static bool are_alike(const struct span *a, const struct span *b) {
    return a->written == b->written && a->is_atomic == b->is_atomic;
}

/* Whether it conflicts with all that the other does, where they share bytes. */
static bool stands_for(const struct span *span, const struct span *other) {
    return (span->written && !span->is_atomic) || are_alike(span, other);
}

static bool may_conflict(const struct span *a, const struct span *b) {
    return (a->written || b->written) && !(a->is_atomic && b->is_atomic);
}

static void remember(struct history *history, const struct span *span,
                     const struct history_author *author) {
    /* Two masks of one shape differ, so neither renews the other. */
    uint64_t key = hash_step(key_of(span, author->slot), span->mask ? author->tick : 0);
    struct history_access **tree = tree_for(history, span);
    struct history_access *access = access_tree_find(*tree, span->address, key);
    if (access && access->author.tick >= author->tick)
        return;
    work_retain(author->work);
    if (access) {
        work_release(access->author.work);
        access->author = *author;
        access->is_overtaken = false;
        access_tree_renew(*tree, access);
        return;
    }
    access = heap_resize(NULL, sizeof *access);
    *access = (struct history_access){.span = span_copy(span), .author = *author, .key = key};
    history->count++;
    access_tree_insert(tree, access);
}

static void destroy(struct history_access *access) {
    work_release(access->author.work);
    free(access->span.mask);
    free(access);
}

static bool is_in(const struct history_access *access, const struct clock *clock) {
    return access->author.tick <= clock_get(clock, access->author.slot);
}

/* One that has had its finding need not have another for each later write. */
static bool is_done_with(const struct history_access *access, const struct clock *finished) {
    return is_in(access, finished) || (access->is_overtaken && access->author.work->is_reported);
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
    unsigned foreign, overtaken;
    access_list outdated;
};

static bool examine(void *data, struct history_access *access) {
    struct history_search *search = data;
    const struct history_update *update = search->update;
    const struct span *span = search->span, *earlier = &access->span;
    bool is_own = access->author.slot == update->author.slot;
    uint64_t start, end;
    if (is_own && are_alike(span, earlier) && has_shape_of(span, earlier))
        return true; /* It is renewed in place. */
    if (is_done_with(access, update->finished)) {
        VECTOR_PUSH(&search->outdated, access);
    } else if (is_own || is_in(access, update->before)) {
        if (stands_for(span, earlier) && (covers(span, earlier) || earlier->mask ||
                                          (span->count == 1 && !span->mask && earlier->count == 1)))
            VECTOR_PUSH(&search->outdated, access);
    } else if (!may_conflict(span, earlier)) {
        return ++search->foreign < MOST_FOREIGN;
    } else if (span_overlap(span, earlier, &start, &end)) {
        struct history_conflict conflict = {access->author, *earlier, *span,
                                            start,          end,      access->is_overtaken};
        conflict.earlier_span.mask = conflict.later_span.mask = NULL;
        update->on_conflict(update->data, &conflict);
        if (stands_for(span, earlier) && covers(span, earlier) &&
            access->author.tick < update->author.tick) {
            access->is_overtaken = true;
            if (++search->overtaken > MOST_OVERTAKEN)
                VECTOR_PUSH(&search->outdated, access);
        }
    }
    return true;
}

/* Keeps what lies on either side of the span. */
static void cut(struct history *history, struct history_access *access, const struct span *span,
                const struct clock *finished) {
    bool stays = !is_done_with(access, finished) && !covers(span, &access->span);
    if (stays && access->span.mask && span_subtract(&access->span, span))
        return;
    struct history_access **tree = tree_for(history, &access->span);
    access_tree_remove(tree, access);
    history->count--;
    uint64_t start = access->span.address, end = span_end(&access->span);
    if (stays && !access->span.mask) {
        struct span head = span_of(start, span->address - start, access->span.written);
        struct span tail = span_of(span_end(span), end - span_end(span), access->span.written);
        head.is_atomic = tail.is_atomic = access->span.is_atomic;
        if (start < span->address)
            remember(history, &head, &access->author);
        if (span_end(span) < end)
            remember(history, &tail, &access->author);
    }
    destroy(access);
}

struct history_sweep {
    struct history *history;
    const struct clock *finished;
};

static bool drop_if_finished(void *data, struct history_access *access) {
    const struct history_sweep *sweep = data;
    if (sweep->finished && !is_in(access, sweep->finished))
        return false;
    sweep->history->count--;
    destroy(access);
    return true;
}

/* Drops the finished accesses, or all for a null clock. */
static void sweep_both(struct history *history, const struct clock *finished) {
    struct history_sweep sweep = {history, finished};
    access_tree_sweep(&history->reads, drop_if_finished, &sweep);
    access_tree_sweep(&history->updates, drop_if_finished, &sweep);
    access_tree_sweep(&history->writes, drop_if_finished, &sweep);
    history->count_after_sweep = history->count;
}

/* Accesses that come before the span are of no interest unless it may stand for them. */
static void search_tree(struct history_access *tree, struct history_search *search) {
    if (!tree)
        return;
    const struct history_update *unordered_with =
        stands_for(search->span, &tree->span) ? NULL : search->update;
    access_tree_search(tree,
                       &(struct access_search){search->span, unordered_with, examine, search});
}

void history_add(struct history *history, const struct history_update *update,
                 const struct span *span) {
    if (!span->size)
        return;
    struct history_search search = {.update = update, .span = span};
    search_tree(history->writes, &search);
    search_tree(history->updates, &search);
    search_tree(history->reads, &search);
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
    struct access_search search = {span, NULL, is_no_writer,
                                   &(struct writer_search){span, finished}};
    return !access_tree_search(history->writes, &search) ||
           !access_tree_search(history->updates, &search);
}

struct history_listing {
    const struct span *span;
    history_visitor *visit;
    void *data;
};

static bool list_access(void *data, struct history_access *access) {
    const struct history_listing *listing = data;
    struct history_conflict conflict = {access->author, access->span, .later_span = *listing->span};
    return !may_conflict(listing->span, &access->span) ||
           !span_overlap(listing->span, &access->span, &conflict.start, &conflict.end) ||
           listing->visit(listing->data, &conflict);
}

void history_list(const struct history *history, const struct span *span, history_visitor *visit,
                  void *data) {
    struct access_search search = {span, NULL, list_access,
                                   &(struct history_listing){span, visit, data}};
    if (access_tree_search(history->writes, &search) &&
        access_tree_search(history->updates, &search) && span->written)
        access_tree_search(history->reads, &search);
}

void history_clear(struct history *history) {
    sweep_both(history, NULL);
}
