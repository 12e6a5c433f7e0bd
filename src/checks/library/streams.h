/* Why a library's call could not be queued on the virtual GPU. On a card the library's own calls to
 * the driver fail, and are explained as those. */
#pragma once

#include "ledger/library_work.h"

/* `result` is the error of the submission. Needs a pin. */
void library_explain_stream(struct library_work *work, CUresult result);
