/* A device's true limits, on either back end. */
#pragma once

#include "profile/profile.h"

#include <cuda.h>

/* Never null, and valid for ever. Thread-safe. */
const struct profile *device_profile(CUdevice device);
