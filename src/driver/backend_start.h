/* Opens the real driver or the virtual GPU, as the settings say, and fills ledger/backend.h. */
#pragma once

/* Later calls do nothing. Thread-safe. */
void backend_start(void);
