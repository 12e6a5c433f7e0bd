#include "host/relay.h"

#include "base/heap.h"
#include "base/map.h"
#include "host/lock.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#define RELAY_COUNT 8192
#define RELAY_SIZE 16
#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

enum { INTEGER_REGISTERS = 6, REAL_REGISTERS = 8, MOST_ON_STACK = 26 };

struct relay_frame {
    uint64_t reals[REAL_REGISTERS][2];
    uint64_t integers[INTEGER_REGISTERS];
    uint64_t result; /* %rax, which also counts a variadic call's reals. */
    const void *return_address;
    uint64_t stack[];
};

static struct {
    relay_handler *handler;
    void *data;
} relays[RELAY_COUNT];

extern char relay_entries[] __attribute__((visibility("hidden")));

__attribute__((used)) static void *relay_handle(unsigned index, struct relay_frame *frame) {
    return relays[index].handler(relays[index].data, frame, &frame->result);
}

/* Each entry puts its index in %r11, which carries no argument. The common part makes a frame of
 * the registers that may. */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".balign " NUMBER(RELAY_SIZE) "\n"
        "relay_entries:\n"
        ".set relay_index, 0\n"
        ".rept " NUMBER(RELAY_COUNT) "\n"
        "    endbr64\n"
        "    movl $relay_index, %r11d\n"
        "    jmp relay_common\n"
        "    .balign " NUMBER(RELAY_SIZE) "\n"
        "    .set relay_index, relay_index + 1\n"
        ".endr\n"
        "relay_common:\n"
        "    .cfi_startproc\n"
        "    .irp name, rax, r9, r8, rcx, rdx, rsi, rdi\n"
        "    push %\\name\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .endr\n"
        "    sub $128, %rsp\n"
        "    .cfi_adjust_cfa_offset 128\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "    movups %xmm\\n, 16*\\n(%rsp)\n"
        "    .endr\n"
        "    mov %r11d, %edi\n"
        "    mov %rsp, %rsi\n"
        "    call relay_handle\n"
        "    mov %rax, %r11\n"
        "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "    movups 16*\\n(%rsp), %xmm\\n\n"
        "    .endr\n"
        "    add $128, %rsp\n"
        "    .cfi_adjust_cfa_offset -128\n"
        "    .irp name, rdi, rsi, rdx, rcx, r8, r9, rax\n"
        "    pop %\\name\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .endr\n"
        "    test %r11, %r11\n"
        "    jz 1f\n"
        "    jmp *%r11\n"
        "1:  ret\n"
        "    .cfi_endproc\n"
        ".popsection\n");
/* clang-format on */

void *relay_to_handler(relay_handler *handler, void *data) {
    static atomic_size_t count;
    size_t index = count++;
    if (index >= RELAY_COUNT)
        return NULL;
    relays[index].handler = handler;
    relays[index].data = data;
    return relay_entries + index * RELAY_SIZE;
}

struct noticed_function {
    void *target;
    void (*notice)(const char *name);
    const char *name;
};

static void *notify(void *data, struct relay_frame *frame, uint64_t *result) {
    (void)frame, (void)result;
    const struct noticed_function *function = data;
    int saved = errno;
    function->notice(function->name);
    errno = saved;
    return function->target;
}

void *relay_create(void *target, void (*notice)(const char *name), const char *name) {
    static struct map by_target;
    LOCKED(LOCK_SITES);
    void *relay = map_get(&by_target, (uintptr_t)target);
    if (relay)
        return relay;
    struct noticed_function function = {target, notice, heap_string(name)};
    if ((relay = relay_to_handler(notify, heap_copy(&function, sizeof function))))
        map_put(&by_target, (uintptr_t)target, relay);
    return relay;
}

void relay_read(const struct relay_frame *frame, uint64_t *words, size_t count,
                uint32_t real_mask) {
    if (!real_mask && count > INTEGER_REGISTERS) {
        memcpy(words, frame->integers, sizeof frame->integers);
        memcpy(words + INTEGER_REGISTERS, frame->stack,
               (count - INTEGER_REGISTERS) * sizeof *words);
        return;
    }
    for (size_t i = 0, integers = 0, reals = 0, on_stack = 0; i < count; i++)
        if (real_mask >> i & 1)
            words[i] = reals < REAL_REGISTERS ? frame->reals[reals++][0] : frame->stack[on_stack++];
        else
            words[i] = integers < INTEGER_REGISTERS ? frame->integers[integers++]
                                                    : frame->stack[on_stack++];
}

uint64_t relay_call(void *target, const uint64_t *words, size_t count, uint32_t real_mask) {
    uint64_t w[INTEGER_REGISTERS] = {0};
    double r[REAL_REGISTERS] = {0};
    /* Passed by value, it lies on the stack as its words would. */
    struct stack_words {
        uint64_t words[MOST_ON_STACK];
    } stack;
    bool is_in_order = !real_mask && count > INTEGER_REGISTERS;
    if (is_in_order) {
        memcpy(w, words, sizeof w);
        memcpy(stack.words, words + INTEGER_REGISTERS, (count - INTEGER_REGISTERS) * sizeof *words);
    }
    for (size_t i = 0, integers = 0, reals = 0, on_stack = 0; !is_in_order && i < count; i++)
        if (real_mask >> i & 1 && reals < REAL_REGISTERS)
            memcpy(&r[reals++], &words[i], sizeof *r);
        else if (!(real_mask >> i & 1) && integers < INTEGER_REGISTERS)
            w[integers++] = words[i];
        else
            stack.words[on_stack++] = words[i];
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, double, double,
                         double, double, double, double, double, double, struct stack_words) =
        target;
    return function(w[0], w[1], w[2], w[3], w[4], w[5], r[0], r[1], r[2], r[3], r[4], r[5], r[6],
                    r[7], stack);
}

const void *relay_return_address(const struct relay_frame *frame) {
    return frame->return_address;
}
