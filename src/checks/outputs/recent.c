#include "checks/outputs/recent.h"

#include "checks/kernel/access.h"
#include "ledger/allocations.h"

enum { REMEMBERED = 64 };

/* Under LOCK_LEDGER. */
static struct recent_launch {
    struct launch *launch;
    CUfunction function;
    uint64_t last_allocation;
} ring[REMEMBERED];
static uint64_t added;

void recent_add(struct launch *launch, CUfunction function) {
    if (!launch->pointers.count)
        return;
    struct recent_launch entry = {launch_retain(launch), function, allocation_last_serial()};
    lock_take(LOCK_LEDGER);
    struct launch *oldest = ring[added % REMEMBERED].launch;
    ring[added++ % REMEMBERED] = entry;
    lock_release(LOCK_LEDGER);
    launch_release(oldest);
}

static bool reaches(const struct launch *launch, size_t pointer, uint64_t address) {
    return address - launch->pointers.items[pointer].base < launch->pointers.items[pointer].size;
}

/* The launches that were given the address since it got its owner, the latest first. They are
 * retained. */
static size_t list_users(uint64_t address, struct recent_launch users[REMEMBERED]) {
    const struct allocation *owner = allocation_or_block_at(address);
    size_t count = 0;
    LOCKED(LOCK_LEDGER);
    for (uint64_t back = 1; owner && back <= added && back <= REMEMBERED; back++) {
        const struct recent_launch *each = &ring[(added - back) % REMEMBERED];
        if (each->last_allocation < owner->serial)
            break;
        if (launch_pointer_to(each->launch, address)) {
            launch_retain(each->launch);
            users[count++] = *each;
        }
    }
    return count;
}

static void note_access(struct array_user *user, const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    bool is_atomic = mnemonic->opcode == PTX_OP_ATOM || mnemonic->opcode == PTX_OP_RED;
    const struct ptx_operand *address = ptx_address_of(instruction);
    if (!address || (mnemonic->space != PTX_GLOBAL && mnemonic->space != PTX_GENERIC))
        return;
    struct ptx_dependence dependence = ptx_dependence_of(&user->dependences, address);
    if (!ptx_depends_on_argument(dependence, user->launch->pointers.items[user->pointer].offset))
        return;
    if (!user->load && (is_atomic || mnemonic->opcode == PTX_OP_LD))
        user->load = instruction;
    if (is_atomic || mnemonic->opcode == PTX_OP_ST) {
        user->store = user->store ? user->store : instruction;
        user->store_traits |= dependence.traits;
    }
}

bool recent_describe(struct launch *launch, CUfunction function, uint32_t pointer,
                     struct array_user *user) {
    const struct ptx_function *kernel =
        launch->kernel->module->unloaded_at || launch->context->destroyed
            ? NULL
            : kernel_ptx(launch->kernel, function, launch->context->device, NULL);
    if (!kernel || kernel->parameter_size != launch->kernel->signature.size)
        return false;
    *user = (struct array_user){.launch = launch_retain(launch), .pointer = pointer};
    user->dependences = ptx_dependences_find(&user->arena, kernel);
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        note_access(user, &kernel->instructions[i]);
    return true;
}

void recent_release(struct array_user *user) {
    launch_release(user->launch);
    arena_free(&user->arena);
    *user = (struct array_user){0};
}

static bool writes(const struct recent_launch *entry, uint64_t address, struct array_user *writer) {
    for (uint32_t i = 0; i < entry->launch->pointers.count; i++) {
        if (!reaches(entry->launch, i, address) ||
            !recent_describe(entry->launch, entry->function, i, writer))
            continue;
        if (writer->store)
            return true;
        recent_release(writer);
    }
    return false;
}

bool recent_find_writer(uint64_t address, const struct launch *reader, struct array_user *writer) {
    struct recent_launch users[REMEMBERED];
    size_t count = list_users(address, users);
    bool found = false;
    *writer = (struct array_user){0};
    for (size_t i = 0; i < count; i++) {
        found = found || (users[i].launch != reader && writes(&users[i], address, writer));
        launch_release(users[i].launch);
    }
    return found;
}

bool recent_has_user(uint64_t address) {
    struct recent_launch users[REMEMBERED];
    size_t count = list_users(address, users);
    for (size_t i = 0; i < count; i++)
        launch_release(users[i].launch);
    return count;
}

const struct parameter *recent_parameter(const struct array_user *user) {
    return launch_parameter_at(user->launch, user->launch->pointers.items[user->pointer].offset);
}

const char *recent_place(struct finding *finding, const char *role, const struct array_user *user,
                         const struct ptx_instruction *instruction) {
    struct fault_access access = {.function = user->dependences.function,
                                  .instruction = instruction};
    return access_location(&access) ? access_place(finding, role, &access) : NULL;
}
