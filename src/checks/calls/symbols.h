/* `symbol-not-found`: a name that a module does not have, and the names that it does. */
#pragma once

#include "ledger/call.h"
#include "ledger/module.h"

enum lookup_kind { LOOKUP_KERNEL, LOOKUP_VARIABLE };

/* After a failed lookup of a name, which is the program's pointer. Takes a null module. */
void symbols_explain_lookup(struct call *call, struct module *module, const char *name,
                            enum lookup_kind kind);
/* After a failure with the handle of an unloaded module, or of a kernel in it. */
void symbols_explain_unloaded(struct call *call, const struct module *module, const char *what);
