/* How a process gets its run's shared file when it does not know the collector's folder, or may not
 * open it. A collector listens on an abstract socket that is named after the run's first process,
 * and hands the file to the descendants of that process only. */
#pragma once

#include <sys/types.h>

/* Asks the nearest of this process and its ancestors that has a collector. Returns the file or -1.
 */
int ancestry_ask(void);

/* The collector's side. Returns the listening socket, or -1. */
int ancestry_listen(pid_t root);
/* Accepts a connection, and sends it `file` if it comes from `root` or one of its descendants. */
void ancestry_answer(int listener, pid_t root, int file);
