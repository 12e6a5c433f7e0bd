/* Finding the collector of the run that this process belongs to, or starting one. Each function
 * returns the collector's shared memory, mapped for good, or null. */
#pragma once

#include "channel/wire.h"

/* By the folder's name, which may be null. */
struct wire_shared *discovery_open(const char *folder);
/* By CUWHY_COLLECTOR, else by the marker on LD_LIBRARY_PATH, else through an ancestor. */
struct wire_shared *discovery_find(void);
/* Starts a collector, which takes over `previous_folder` if that is not empty and still there. */
struct wire_shared *discovery_start(const char *previous_folder);

/* Adds the path of `name`, taken from the folder that holds this library. */
bool discovery_installed_path(struct text *path, const char *name);
