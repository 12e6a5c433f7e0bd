#include "exec/checks/footprint/byte_set.h"

#include "base/bitset.h"
#include "base/heap.h"

#include <stdatomic.h>

#include <assert.h>

/* A small launch needs no bitmap, since the list takes the first few runs whatever their length. */
enum { LONG_RUN = 4096, FEW_RUNS = 64 };

void byte_set_init(struct byte_set *set, uint64_t size, bool is_shared) {
    *set = (struct byte_set){.size = size, .is_shared = is_shared};
    pthread_mutex_init(&set->lock, NULL);
}

void byte_set_free(struct byte_set *set) {
    for (size_t i = 0; i < set->page_numbers.count; i++)
        free((void *)set->pages[set->page_numbers.items[i]]);
    free((void *)set->pages);
    VECTOR_FREE(&set->page_numbers);
    VECTOR_FREE(&set->runs);
    pthread_mutex_destroy(&set->lock);
}

static uint64_t words_in_page(const struct byte_set *set, uint64_t number) {
    return divide_up(min_u64(BYTE_SET_PAGE, set->size - number * BYTE_SET_PAGE), 64);
}

static _Atomic uint64_t *page_of(struct byte_set *set, uint64_t number) {
    if (set->pages && set->pages[number])
        return set->pages[number];
    pthread_mutex_lock(&set->lock);
    if (!set->pages)
        set->pages = heap_allocate(divide_up(set->size, BYTE_SET_PAGE) * sizeof *set->pages);
    if (!set->pages[number]) {
        set->pages[number] = heap_allocate(words_in_page(set, number) * sizeof(uint64_t));
        VECTOR_PUSH(&set->page_numbers, number);
    }
    pthread_mutex_unlock(&set->lock);
    return set->pages[number];
}

static inline void add_to_word(bool is_shared, _Atomic uint64_t *word, uint64_t bits) {
    uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
    if (!is_shared)
        atomic_store_explicit(word, old | bits, memory_order_relaxed);
    else if (bits & ~old)
        atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
}

static void add_bits(struct byte_set *set, uint64_t low, uint64_t high) {
    while (low < high) {
        _Atomic uint64_t *page = page_of(set, low / BYTE_SET_PAGE);
        for (uint64_t end = min_u64(high, round_up(low + 1, BYTE_SET_PAGE)); low < end;
             low = (low | 63) + 1)
            add_to_word(set->is_shared, &page[low % BYTE_SET_PAGE / 64],
                        bitset_word_between(low, end));
    }
}

void byte_set_add_each(struct byte_set *set, uint64_t base, const uint64_t *offsets, size_t count,
                       unsigned size) {
    _Atomic uint64_t *_Atomic *pages = set->pages;
    const uint64_t bits = bitset_word_between(0, size);
    const bool is_shared = set->is_shared;
    for (size_t i = 0; i < count; i++) {
        uint64_t low = base + offsets[i];
        _Atomic uint64_t *page = pages ? pages[low / BYTE_SET_PAGE] : NULL;
        if (page && low % 64 + size <= 64) {
            add_to_word(is_shared, &page[low % BYTE_SET_PAGE / 64], bits << low % 64);
        } else {
            add_bits(set, low, low + size);
            pages = set->pages;
        }
    }
}

/* For items that start with their key. */
static int by_first_word(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void merge_runs(struct byte_set *set) {
    struct byte_range *runs = set->runs.items;
    if (set->runs.count < 2)
        return;
    qsort(runs, set->runs.count, sizeof *runs, by_first_word);
    size_t last = 0;
    for (size_t i = 1; i < set->runs.count; i++)
        if (runs[i].low <= runs[last].high)
            runs[last] = byte_range_join(runs[last], runs[i]);
        else
            runs[++last] = runs[i];
    set->merged_count = set->runs.count = last + 1;
}

static bool add_to_list(struct byte_set *set, const struct span *span) {
    if (span->size < LONG_RUN && (set->pages || span->count > FEW_RUNS))
        return false;
    pthread_mutex_lock(&set->lock);
    bool fits = span->size >= LONG_RUN || set->runs.count + span->count <= FEW_RUNS;
    for (uint64_t i = 0, low = span->address; fits && i < span->count; i++, low += span->stride)
        VECTOR_PUSH(&set->runs, (struct byte_range){low, low + span->size});
    if (set->runs.count > 2 * set->merged_count + FEW_RUNS)
        merge_runs(set);
    pthread_mutex_unlock(&set->lock);
    return fits;
}

void byte_set_add(struct byte_set *set, const struct span *offsets) {
    assert(offsets->size && span_end(offsets) <= set->size);
    if (add_to_list(set, offsets))
        return;
    for (uint64_t i = 0, low = offsets->address; i < offsets->count; i++, low += offsets->stride)
        add_bits(set, low, low + offsets->size);
}

/* The first offset from `low` on that the bitmap lacks, or one at or past `high`. */
static uint64_t skip_bits(const struct byte_set *set, uint64_t low, uint64_t high) {
    for (; low < high && set->pages && set->pages[low / BYTE_SET_PAGE]; low = (low | 63) + 1) {
        uint64_t missing = ~set->pages[low / BYTE_SET_PAGE][low % BYTE_SET_PAGE / 64] >> low % 64;
        if (missing)
            return low + (uint64_t)__builtin_ctzll(missing);
    }
    return low;
}

bool byte_set_covers(struct byte_set *set, struct byte_range range) {
    pthread_mutex_lock(&set->lock);
    merge_runs(set);
    uint64_t at = skip_bits(set, range.low, range.high);
    for (size_t i = 0; i < set->runs.count && set->runs.items[i].low <= at && at < range.high; i++)
        if (at < set->runs.items[i].high)
            at = skip_bits(set, set->runs.items[i].high, range.high);
    pthread_mutex_unlock(&set->lock);
    return at >= range.high;
}

/* Joins runs that come in order into spans. */
struct span_builder {
    span_list *spans;
    uint64_t base;
    struct byte_range run;                        /* That may still grow. */
    struct span span;                             /* Likewise. */
    const struct byte_range *listed, *listed_end; /* The list's runs that are still to come. */
};

static inline void end_run(struct span_builder *builder) {
    struct span *span = &builder->span;
    uint64_t address = builder->base + builder->run.low,
             size = builder->run.high - builder->run.low;
    if (size == span->size && span->count == 1)
        span->stride = address - span->address;
    if (size == span->size && address == span->address + span->count * span->stride) {
        span->count++;
        return;
    }
    if (span->size)
        VECTOR_PUSH(builder->spans, *span);
    *span = span_of(address, size, span->written);
}

static inline void add_run(struct span_builder *builder, struct byte_range run) {
    if (builder->run.high && run.low > builder->run.high) {
        end_run(builder);
        builder->run = run;
    } else {
        builder->run = byte_range_join(builder->run, run);
    }
}

static inline void add_listed_before(struct span_builder *builder, uint64_t offset) {
    while (builder->listed < builder->listed_end && builder->listed->low < offset)
        add_run(builder, *builder->listed++);
}

/* False as soon as there are more than `most` spans. */
static bool add_runs_of_page(struct span_builder *builder, const struct byte_set *set,
                             uint64_t number, size_t most) {
    const _Atomic uint64_t *page = set->pages[number];
    for (uint64_t i = 0, count = words_in_page(set, number); i < count; i++) {
        uint64_t start = number * BYTE_SET_PAGE + 64 * i;
        for (uint64_t word = page[i]; word;) {
            /* Adding the lowest set bit carries through its run, to the first bit after it. */
            uint64_t carried = word + (word & -word);
            uint64_t low = start + __builtin_ctzll(word),
                     high = start + (carried ? __builtin_ctzll(carried) : 64);
            add_listed_before(builder, low);
            add_run(builder, (struct byte_range){low, high});
            word &= carried;
        }
        if (builder->spans->count > most)
            return false;
    }
    return true;
}

/* A page that is too irregular for a few spans becomes one span with a mask. */
static void add_page(struct span_builder *builder, const struct byte_set *set, uint64_t number,
                     struct arena *masks) {
    enum { MOST_SPANS_A_PAGE = 32 };
    struct span_builder before = *builder;
    size_t count = builder->spans->count;
    if (add_runs_of_page(builder, set, number, masks ? count + MOST_SPANS_A_PAGE : SIZE_MAX))
        return;
    *builder = before;
    builder->spans->count = count;
    uint64_t start = number * BYTE_SET_PAGE;
    struct span span = span_of(builder->base + start, min_u64(BYTE_SET_PAGE, set->size - start),
                               builder->span.written);
    span.mask = arena_copy(masks, (const void *)set->pages[number],
                           words_in_page(set, number) * sizeof(uint64_t));
    VECTOR_PUSH(builder->spans, span);
}

void byte_set_list(struct byte_set *set, uint64_t base, bool written, struct arena *masks,
                   span_list *spans) {
    struct span_builder builder = {.spans = spans, .base = base, .span.written = written};
    merge_runs(set);
    if (set->runs.count) {
        builder.listed = set->runs.items;
        builder.listed_end = set->runs.items + set->runs.count;
    }
    if (set->page_numbers.count)
        qsort(set->page_numbers.items, set->page_numbers.count, sizeof(uint64_t), by_first_word);
    for (size_t i = 0; i < set->page_numbers.count; i++)
        add_page(&builder, set, set->page_numbers.items[i], masks);
    add_listed_before(&builder, UINT64_MAX);
    if (!builder.run.high)
        return;
    end_run(&builder);
    VECTOR_PUSH(spans, builder.span);
}
