/* Refuses PTX that parses, but that ptxas would not assemble. It never refuses what ptxas accepts,
 * so whatever the tables do not know passes. tests/e2e/test_ptx_validation.py has ptxas judge both.
 */
#pragma once

#include "ptx/ptx.h"

/* The newest PTX whose rules are known. In a later one, an unknown instruction may be a new one. */
enum { VALIDATE_KNOWN_VERSION = 90 };

struct validation {
    const struct ptx_module *module;
    const struct ptx_function *function;
    uint32_t line;
    struct ptx_error *error;
};

/* `is_linked` says that the module came of several texts, whose unused data a linker would drop. */
bool ptx_validate(const struct ptx_module *module, bool is_linked, struct ptx_error *error);

/* Fills in the error, and returns false. */
bool validate_fail(const struct validation *validation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- features.c ---- */

/* That the module's .target and .version are new enough. 0 asks for nothing. */
bool validate_feature(const struct validation *validation, const char *name, unsigned target,
                      unsigned version);
bool validate_target(struct validation *validation);
bool validate_features_of(const struct validation *validation, const struct ptx_mnemonic *mnemonic);

/* ---- limits.c ---- */

bool validate_limits(struct validation *validation, bool is_linked);

/* ---- instructions.c ---- */

/* Gives the letters of signatures.def for its operands, which are "*" if they are not known, or
 * null if the mnemonic is refused. */
const char *validate_mnemonic(const struct validation *validation,
                              const struct ptx_mnemonic *mnemonic);
bool validate_operands(const struct validation *validation,
                       const struct ptx_instruction *instruction, const char *letters);
