/* Checks and stamps the cells of threads that access neighbouring places, a row at a time. */
#pragma once

#include "exec/checks/race/race.h"

/* False, having done nothing, if the access does not have that form. */
bool runs_read(const struct race_cursor *cursor, const struct exec_access *access);
/* Likewise, and false too if some cell needs a closer look. It makes the store. */
bool runs_write(const struct race_cursor *cursor, const struct exec_access *access);
