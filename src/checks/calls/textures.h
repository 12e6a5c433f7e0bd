/* Why a texture object was refused. */
#pragma once

#include "ledger/call.h"

/* Gives an `api-error` its cause, if the call made a texture over memory that does not suit one. */
void textures_explain(struct call *call, struct finding *finding);
