/* Marks a function that is built for several sets of vector instructions. The loader picks one. */
#pragma once

/* ThreadSanitizer is not yet running when it does. */
#ifdef __SANITIZE_THREAD__
#define FOR_EACH_ISA
#else
#define FOR_EACH_ISA __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
