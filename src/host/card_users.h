/* The processes that hold a card's memory, as NVML lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct card_user {
    unsigned pid;
    uint64_t bytes;
};

/* Stores those other than this process, the largest first, and gives their number. In a container
 * the numbers may be the host's, and then this process cannot be left out: `may_have_self` says so.
 * Calls the loader. */
size_t card_users_list(const char *pci_bus_id, struct card_user *users, size_t most,
                       bool *may_have_self);
