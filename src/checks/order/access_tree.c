/* A treap, ordered by address and then by key. Each node sums up its subtree, so that a search
 * passes over the other columns of a matrix, and over a long history that is all in order. */
#include "checks/order/access_tree.h"

#include "base/numbers.h"

/* ---- Summing up ---- */

static struct access_hull hull_of(const struct span *span) {
    bool is_strided = span->count > 1;
    return (struct access_hull){span->address, span_end(span), is_strided ? span->stride : 0,
                                is_strided ? span->size : 0};
}

static uint64_t run_size(const struct access_hull *hull) {
    return hull->stride ? hull->size : hull->end - hull->start;
}

static struct access_hull join_hulls(struct access_hull low, struct access_hull high) {
    if (high.start < low.start)
        return join_hulls(high, low);
    struct access_hull whole = {low.start, max_u64(low.end, high.end), 0, 0};
    uint64_t stride = low.stride ? low.stride : high.stride;
    if (!stride || (high.stride && high.stride != stride))
        return whole;
    /* The higher one's runs lie either after the lower one's, or before them. */
    uint64_t ahead = (high.start - low.start) % stride, behind = stride - ahead;
    uint64_t size_after = max_u64(run_size(&low), ahead + run_size(&high));
    uint64_t size_before = max_u64(run_size(&high), behind + run_size(&low));
    if (size_after <= size_before && size_after < stride)
        return (struct access_hull){low.start, whole.end, stride, size_after};
    if (size_before < stride && behind <= low.start)
        return (struct access_hull){low.start - behind, whole.end, stride, size_before};
    return whole;
}

static void add_tick(struct history_access *node, uint32_t slot, uint64_t tick) {
    unsigned i = 0;
    while (i < node->slot_count && i < ACCESS_TREE_SLOTS && node->slots[i] != slot)
        i++;
    if (i == ACCESS_TREE_SLOTS) {
        node->slot_count = ACCESS_TREE_SLOTS + 1;
        return;
    }
    node->slots[i] = slot;
    node->ticks[i] = i < node->slot_count ? max_u64(node->ticks[i], tick) : tick;
    node->slot_count += i == node->slot_count;
}

static struct history_access *refresh(struct history_access *node) {
    node->hull = hull_of(&node->span);
    node->slot_count = 0;
    add_tick(node, node->author.slot, node->author.tick);
    for (int side = 0; side < 2; side++) {
        const struct history_access *child = node->children[side];
        if (!child)
            continue;
        node->hull = join_hulls(node->hull, child->hull);
        if (child->slot_count > ACCESS_TREE_SLOTS)
            node->slot_count = child->slot_count;
        for (unsigned i = 0; node->slot_count <= ACCESS_TREE_SLOTS && i < child->slot_count; i++)
            add_tick(node, child->slots[i], child->ticks[i]);
    }
    return node;
}

/* ---- Changing ---- */

static int side_for(const struct history_access *node, uint64_t address, uint64_t key) {
    return address != node->span.address ? address > node->span.address : key > node->key;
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

void access_tree_insert(struct history_access **tree, struct history_access *access) {
    *tree = insert(*tree, access);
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

void access_tree_remove(struct history_access **tree, struct history_access *access) {
    struct history_access *root = *tree;
    if (root == access) {
        *tree = merge(access->children[0], access->children[1]);
        return;
    }
    access_tree_remove(&root->children[side_for(root, access->span.address, access->key)], access);
    refresh(root);
}

void access_tree_renew(struct history_access *tree, const struct history_access *access) {
    for (;; tree = tree->children[side_for(tree, access->span.address, access->key)]) {
        if (tree->slot_count <= ACCESS_TREE_SLOTS)
            add_tick(tree, access->author.slot, access->author.tick);
        if (tree == access)
            return;
    }
}

void access_tree_sweep(struct history_access **tree,
                       bool (*take)(void *data, struct history_access *access), void *data) {
    struct history_access *node = *tree;
    if (!node)
        return;
    for (int side = 0; side < 2; side++)
        access_tree_sweep(&node->children[side], take, data);
    struct history_access *low = node->children[0], *high = node->children[1];
    *tree = take(data, node) ? merge(low, high) : refresh(node);
}

/* ---- Searching ---- */

struct history_access *access_tree_find(struct history_access *tree, uint64_t address,
                                        uint64_t key) {
    while (tree && (tree->span.address != address || tree->key != key))
        tree = tree->children[side_for(tree, address, key)];
    return tree;
}

/* A span whose stride is a multiple of the hull's falls on the same place in each of its strides.
 */
static bool misses(const struct access_hull *hull, const struct span *span) {
    if (hull->end <= span->address || hull->start >= span_end(span))
        return true;
    if (!hull->stride || (span->count > 1 && span->stride % hull->stride))
        return false;
    uint64_t stride = hull->stride;
    uint64_t offset = (span->address % stride + stride - hull->start % stride) % stride;
    return offset >= hull->size && offset + span->size <= stride;
}

static bool is_all_before(const struct history_access *node, const struct history_update *update) {
    if (!update || node->slot_count > ACCESS_TREE_SLOTS)
        return false;
    for (unsigned i = 0; i < node->slot_count; i++)
        if (node->slots[i] != update->author.slot &&
            node->ticks[i] > clock_get(update->before, node->slots[i]))
            return false;
    return true;
}

bool access_tree_search(struct history_access *tree, const struct access_search *search) {
    const struct span *span = search->span;
    for (; tree; tree = tree->children[1]) {
        if (misses(&tree->hull, span) || is_all_before(tree, search->unordered_with))
            break;
        if (!access_tree_search(tree->children[0], search))
            return false;
        if (tree->span.address >= span_end(span))
            break;
        if (span_end(&tree->span) > span->address && !search->visit(search->data, tree))
            return false;
    }
    return true;
}
