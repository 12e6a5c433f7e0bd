#include "host/relay.h"

#include "base/heap.h"
#include "host/lock.h"

#include <errno.h>

#define RELAY_COUNT 1024
#define RELAY_SIZE 16
#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

static struct relayed_function {
    void *target;
    void (*notice)(const char *name);
    const char *name;
} relays[RELAY_COUNT];

extern char relay_entries[] __attribute__((visibility("hidden")));

__attribute__((used)) static void *relay_notify(unsigned index) {
    int saved = errno;
    relays[index].notice(relays[index].name);
    errno = saved;
    return relays[index].target;
}

/* Each entry puts its index in %r11, which carries no argument. The common part keeps the registers
 * that may. */
__asm__(".pushsection .text\n"
        ".balign " NUMBER(
            RELAY_SIZE) "\n"
                        "relay_entries:\n"
                        ".set relay_index, 0\n"
                        ".rept " NUMBER(
                            RELAY_COUNT) "\n"
                                         "    endbr64\n"
                                         "    movl $relay_index, %r11d\n"
                                         "    jmp relay_common\n"
                                         "    .balign " NUMBER(
                                             RELAY_SIZE) "\n"
                                                         "    .set relay_index, relay_index + 1\n"
                                                         ".endr\n"
                                                         "relay_common:\n"
                                                         "    .cfi_startproc\n"
                                                         "    .irp name, rax, rdi, rsi, rdx, rcx, "
                                                         "r8, r9\n"
                                                         "    push %\\name\n"
                                                         "    .cfi_adjust_cfa_offset 8\n"
                                                         "    .endr\n"
                                                         "    sub $128, %rsp\n"
                                                         "    .cfi_adjust_cfa_offset 128\n"
                                                         "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
                                                         "    movups %xmm\\n, 16*\\n(%rsp)\n"
                                                         "    .endr\n"
                                                         "    mov %r11d, %edi\n"
                                                         "    call relay_notify\n"
                                                         "    mov %rax, %r11\n"
                                                         "    .irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
                                                         "    movups 16*\\n(%rsp), %xmm\\n\n"
                                                         "    .endr\n"
                                                         "    add $128, %rsp\n"
                                                         "    .cfi_adjust_cfa_offset -128\n"
                                                         "    .irp name, r9, r8, rcx, rdx, rsi, "
                                                         "rdi, rax\n"
                                                         "    pop %\\name\n"
                                                         "    .cfi_adjust_cfa_offset -8\n"
                                                         "    .endr\n"
                                                         "    jmp *%r11\n"
                                                         "    .cfi_endproc\n"
                                                         ".popsection\n");

void *relay_create(void *target, void (*notice)(const char *name), const char *name) {
    LOCKED(LOCK_SITES);
    for (size_t i = 0; i < RELAY_COUNT; i++) {
        if (!relays[i].target)
            relays[i] = (struct relayed_function){target, notice, heap_string(name)};
        if (relays[i].target == target)
            return relay_entries + i * RELAY_SIZE;
    }
    return NULL;
}
