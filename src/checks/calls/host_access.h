/* `host-access`: host code that crashes on memory which CUDA allocated. */
#pragma once

/* Starts watching for such crashes. Later calls do nothing. */
void host_access_start(void);
