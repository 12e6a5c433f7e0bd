/* `api-error`: a failed call with no better kind. */
#pragma once

#include "ledger/call.h"

void api_error_report(struct call *call);
/* Adds the cause and the fix for a device number that does not exist. */
void api_error_explain_device(struct finding *finding);
/* cuEventElapsedTime has succeeded. If the same line has just failed, the program was polling. */
void api_error_note_time(struct call *call);
