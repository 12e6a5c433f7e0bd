/* Why an image does not load. Each reports only what it can show, and otherwise
 * leaves the call's failure unexplained. */
#pragma once

#include "ledger/call.h"
#include "ledger/module.h"

/* After a failed load of `image`. `path` is null for an image in memory. */
void images_explain_load(struct call *call, struct image *image, const char *path);
/* Before a load: reports an image that the real driver would crash on. */
void images_check_readable(struct call *call, struct image *image);
/* After any failure with a module that the driver may have loaded lazily. Takes null. */
void images_explain_lazy_load(struct call *call, const struct module *module);
void images_explain_missing_file(struct call *call, const char *path);
/* After a failed link of these PTX texts. */
void images_explain_link(struct call *call, const struct ptx_texts *texts);
