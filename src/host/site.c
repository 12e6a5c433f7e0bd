#include "host/site.h"

#include "base/heap.h"
#include "base/map.h"
#include "base/text.h"
#include "host/compiled_lines.h"
#include "host/lock.h"
#include "host/stack.h"
#include "host/stack_shapes.h"

#include <string.h>
#include <sys/prctl.h>

struct interned_site {
    struct site site;
    _Atomic int framework; /* Or -1, until it is first asked for. */
    uint64_t user_hash;
};

static struct map sites; /* By the hash of their frames' addresses. */

static const struct site *_Atomic lent;
static unsigned loan_count;

static bool may_borrow(void) {
    static _Thread_local enum { UNKNOWN, BORROWS, DOES_NOT } answer;
    char name[16] = "";
    if (answer == UNKNOWN && prctl(PR_GET_NAME, name) == 0)
        answer = string_starts_with(name, "pt_autograd") ? BORROWS : DOES_NOT;
    return answer == BORROWS;
}

static void borrow_frames(struct site_stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        if (!stack->frames[i]->foreign)
            return;
    for (uint32_t i = 0; i < lent->frame_count && stack->count < COUNT_OF(stack->frames); i++)
        stack->frames[stack->count++] = &lent->frames[i];
}

static void add_compiled_line(struct site_stack *stack) {
    for (size_t i = 0; i < stack->count && stack->frames[i]->foreign; i++) {
        const struct site_frame *own = compiled_lines_find(stack->frames[i]);
        if (!own)
            continue;
        /* The compiled function's own frame comes next, and only has the line of its `def`. */
        while (i + 1 < stack->count && stack->frames[i]->foreign)
            i++;
        stack->frames[i] = own;
        return;
    }
}

static const struct site *intern(struct site_stack *stack) {
    add_compiled_line(stack);
    if (lent && may_borrow())
        borrow_frames(stack);
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->count; i++)
        hash = hash_step(hash, (uintptr_t)stack->frames[i]);
    struct interned_site *interned = map_get(&sites, hash);
    if (!interned) {
        struct site_frame *frames = HEAP_ARRAY(struct site_frame, stack->count + 1);
        for (size_t i = 0; i < stack->count; i++)
            frames[i] = *stack->frames[i];
        interned = HEAP_NEW(struct interned_site);
        *interned = (struct interned_site){{frames, stack->count}, -1, 0};
        interned->user_hash = site_user_hash(&interned->site);
        map_put(&sites, hash, interned);
    }
    return &interned->site;
}

/* ---- Stacks that have been seen before ---- */

/* Stands for all that intern() adds to the native frames. */
static uint64_t python_key(void) {
    const struct site *loan = lent;
    return hash_step(site_python_digest(), loan && may_borrow() ? (uintptr_t)loan : 0);
}

/* Read with no lock. Halves that two threads wrote do not give the key of either. */
static struct recent_site {
    const struct site *_Atomic site;
    _Atomic uint64_t key_xor_site;
} recent_sites[4096];

/* `native` stands for the native frames. */
static const struct site *recall(uint64_t python, uint64_t native) {
    uint64_t key = hash_step(python, native);
    const struct recent_site *recent = &recent_sites[key % COUNT_OF(recent_sites)];
    const struct site *site = recent->site;
    return (recent->key_xor_site ^ (uintptr_t)site) == key ? site : NULL;
}

/* Needs LOCK_SITES. A loan may have begun or ended before that was taken. */
static const struct site *remember(const struct site *site, uint64_t python, uint64_t native) {
    uint64_t key = hash_step(python, native);
    struct recent_site *recent = &recent_sites[key % COUNT_OF(recent_sites)];
    if (python == python_key()) {
        recent->site = site;
        recent->key_xor_site = key ^ (uintptr_t)site;
    }
    return site;
}

__attribute__((noinline)) static const struct site *walk_all(struct stack_extent extent,
                                                             uint64_t python) {
    struct site_stack stack;
    stack.count = 0;
    LOCKED(LOCK_SITES);
    site_native_walk(&stack);
    uint64_t native = stack_shape_learn(extent, &stack);
    site_python_walk(&stack);
    return native ? remember(intern(&stack), python, native) : intern(&stack);
}

__attribute__((noinline)) const struct site *site_here(void) {
    struct stack_extent extent =
        stack_extent_from((const uintptr_t *)__builtin_frame_address(0) + 1);
    site_python_prepare();
    uint64_t python = python_key();
    for (unsigned choice = 0; choice < STACK_SHAPE_CHOICES; choice++) {
        uint64_t native = stack_shape_digest(extent, choice);
        const struct site *site = native ? recall(python, native) : NULL;
        if (site)
            return site;
    }
    return walk_all(extent, python);
}

__attribute__((noinline)) static const struct site *walk_python(const struct site_frame *frame,
                                                                uint64_t python) {
    struct site_stack stack;
    stack.frames[0] = frame;
    stack.count = frame != NULL;
    LOCKED(LOCK_SITES);
    site_python_walk(&stack);
    return remember(intern(&stack), python, (uintptr_t)frame);
}

const struct site *site_in_python_through(const struct site_frame *frame) {
    site_python_prepare();
    uint64_t python = python_key();
    const struct site *site = recall(python, (uintptr_t)frame);
    return site ? site : walk_python(frame, python);
}

const struct site *site_in_python(void) {
    return site_in_python_through(NULL);
}

/* ---- Rarer stacks, and what a site says ---- */

const struct site *site_of_failure(void) {
    struct site_stack stack;
    stack.count = 0;
    site_python_prepare();
    lock_take(LOCK_SITES);
    site_native_walk(&stack);
    bool is_walked = site_python_walk(&stack);
    lock_release(LOCK_SITES);
    if (!is_walked)
        site_python_ask(&stack);
    LOCKED(LOCK_SITES);
    return intern(&stack);
}

const struct site *site_interrupted(uintptr_t address) {
    struct site_stack stack;
    stack.count = 0;
    site_python_prepare();
    site_native_interrupted(&stack, address);
    LOCKED(LOCK_SITES);
    site_python_walk(&stack);
    return intern(&stack);
}

void site_lend(const struct site *site) {
    LOCKED(LOCK_SITES);
    if (!loan_count++)
        lent = site;
    else if (!may_borrow() && site_user_hash(lent) != site_user_hash(site))
        lent = NULL;
}

void site_end_loan(void) {
    LOCKED(LOCK_SITES);
    if (!--loan_count)
        lent = NULL;
}

bool site_is_lent(const struct site *site) {
    LOCKED(LOCK_SITES);
    uint64_t own = ((const struct interned_site *)site)->user_hash;
    return !own || (lent && own == ((const struct interned_site *)lent)->user_hash);
}

/* Where one framework calls another, the user knows only the outer one. */
static enum cuwhy_framework find_framework(const struct site *site) {
    enum cuwhy_framework outermost = CUWHY_CUDA_C;
    for (uint32_t i = 0; i < site->frame_count && site->frames[i].foreign; i++) {
        enum cuwhy_framework framework = site_path_framework(site->frames[i].file);
        if (framework != CUWHY_CUDA_C)
            outermost = framework;
    }
    return outermost;
}

enum cuwhy_framework site_framework(const struct site *site) {
    struct interned_site *interned = (struct interned_site *)site;
    if (interned->framework < 0)
        interned->framework = (int)find_framework(site);
    return interned->framework;
}

uint64_t site_user_hash(const struct site *site) {
    uint64_t hash = 0;
    for (uint32_t i = 0; site && i < site->frame_count; i++) {
        const struct site_frame *frame = &site->frames[i];
        if (!frame->foreign)
            hash =
                hash_bytes(frame->file, strlen(frame->file), hash + frame->line + frame->address);
    }
    return hash;
}

bool site_is_in_library(const struct site *site) {
    for (uint32_t i = 0; site && i < site->frame_count && site->frames[i].foreign; i++)
        if (site_path_is_library(site->frames[i].file))
            return true;
    return false;
}

/* The file of the innermost native frame that does not just pass calls on, or null. */
static const char *find_caller(const struct site *site) {
    for (uint32_t i = 0; site && i < site->frame_count && site->frames[i].native; i++)
        if (!site_path_passes_calls_on(site->frames[i].file))
            return site->frames[i].file;
    return NULL;
}

bool site_is_installed_caller(const struct site *site) {
    const char *caller = find_caller(site);
    return caller && site_path_is_installed(caller);
}

bool site_is_pytorchs_own(const struct site *site) {
    const char *caller = find_caller(site);
    return caller && site_path_framework(caller) == CUWHY_PYTORCH;
}

bool site_passes_through(const struct site *site, const char *function) {
    for (uint32_t i = 0; site && i < site->frame_count && site->frames[i].foreign; i++)
        if (site->frames[i].function && string_equals(site->frames[i].function, function))
            return true;
    return false;
}
