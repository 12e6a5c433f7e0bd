/* Opens the real driver or the virtual GPU, as the settings say, and installs it as the back end.
 */
#pragma once

#include "api/backend.h"

/* Later calls do nothing. Thread-safe. */
void backend_start(void);

/* Loads the driver and finds its functions. Threads may call this together. */
void card_backend_load(void);
/* Each is called at most once. */
const struct backend *card_backend_open(void);
const struct backend *virtual_backend_open(void);
/* Only a build with the tests has this function. It gives null unless a test asks for it. */
__attribute__((weak)) const struct backend *backend_for_tests(void);
