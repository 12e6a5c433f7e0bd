/* A library's call on a card, where cuwhy knows only whether anything has touched an allocation. */
#pragma once

#include "ledger/library_work.h"

/* Reports an input in an allocation that nothing has been given yet. */
CUresult card_begin_library(struct library_work *library, CUstream stream, struct work *work);
