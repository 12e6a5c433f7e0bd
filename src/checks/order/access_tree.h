/* Accesses by address, for finding those that may share bytes with a span. Null is an empty tree.
 * Not thread-safe. */
#pragma once

#include "checks/order/history.h"

enum { ACCESS_TREE_SLOTS = 4 };

struct history_access {
    struct span span;
    struct history_author author;
    uint64_t key;      /* With the address, it tells accesses apart. It must look random. */
    bool is_overtaken; /* A later access that races with it stands for it. */

    /* The rest belongs to the tree, and describes this access with all those beneath it. */
    struct history_access *children[2];
    struct access_hull {
        uint64_t start, end;
        uint64_t stride, size; /* Only the first `size` bytes of each stride count; or 0 for all. */
    } hull;
    unsigned slot_count; /* More than there is room for, if they are not known. */
    uint32_t slots[ACCESS_TREE_SLOTS];
    uint64_t ticks[ACCESS_TREE_SLOTS]; /* The latest of each. */
};

void access_tree_insert(struct history_access **tree, struct history_access *access);
void access_tree_remove(struct history_access **tree, struct history_access *access);
/* Call when the tick of an access in the tree has risen. */
void access_tree_renew(struct history_access *tree, const struct history_access *access);
struct history_access *access_tree_find(struct history_access *tree, uint64_t address,
                                        uint64_t key);
/* Removes each access for which `take` gives true, which then owns it. */
void access_tree_sweep(struct history_access **tree,
                       bool (*take)(void *data, struct history_access *access), void *data);

struct access_search {
    const struct span *span;
    /* If it is not null, accesses that come before its author may be passed over. */
    const struct history_update *unordered_with;
    bool (*visit)(void *data, struct history_access *access);
    void *data;
};

/* Visits at least those that share a byte with the span, and only those whose extent overlaps its
 * own, until `visit` gives false; then gives false. */
bool access_tree_search(struct history_access *tree, const struct access_search *search);
