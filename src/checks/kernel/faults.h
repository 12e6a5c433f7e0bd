/* Turns what went wrong inside a kernel into findings. */
#pragma once

#include "ledger/launch.h"

/* Reports one launch's faults, in the order that they happened, leaving out those that merely
 * follow from another. Marks the context's failure as explained if one of them fails the launch.
 * May be called from any thread, while the PTX that the faults point into is alive. */
void faults_report(struct launch *launch, const struct fault *faults, size_t count);
/* Reports only the wanted ones, though the rest still count as causes. */
void faults_report_some(struct launch *launch, const struct fault *faults, size_t count,
                        bool (*is_wanted)(const struct fault *fault));

/* The kernel touched another device's memory with no peer access, which fails the launch. */
void faults_report_trespass(struct launch *launch, const struct span *span, CUdevice owner);

/* A finding has left the allocation here unwritten, so reading it is no finding. */
void faults_excuse(uint64_t address, uint64_t cause);
/* For a launch that never ran or went wrong: reading what it should have written is no finding. */
void faults_excuse_outputs(const struct launch *launch, uint64_t cause);

/* Gives the title, notes and fix for the word at this offset of the argument buffer, which the
 * kernel took for a device pointer and is none. */
void faults_word_stray(struct finding *finding, const struct launch *launch, uint32_t offset);
