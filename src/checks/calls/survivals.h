/* A program may catch a lack of memory, go on, and fail much later of something else. The lack is
 * then only a warning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* This line, by site_user_hash(), has had such a finding, which awaits the program's status. */
void survivals_note_shortage(uint64_t line);
/* Call as the process ends. A kernel that has failed accounts for that end. */
void survivals_settle(bool has_kernel_failed);
