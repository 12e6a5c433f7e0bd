/* The process's threads. */
#pragma once

/* Of each thread that cuwhy starts. */
#define OWN_THREAD_NAME "cuwhy"

/* How many of them are not cuwhy's. UINT_MAX if that cannot be told. */
unsigned threads_of_program(void);
