/* What a piece of device code was compiled for. */
#pragma once

#include <stdbool.h>

struct image_target {
    unsigned sm; /* 90 for sm_90; 0 if unknown */
    char suffix; /* 'a' for one architecture only, 'f' for one family, else 0 */
};

/* Whether such code runs on a card of compute capability `sm`. */
bool target_cubin_fits(struct image_target target, unsigned sm);
bool target_ptx_fits(struct image_target target, unsigned sm);

/* The CUDA release that brought a PTX ISA version: 13000 for 90. 0 if it is newer than we know. */
unsigned target_cuda_for_ptx(unsigned ptx_version);
/* The newest PTX ISA version that a driver for this CUDA version (as 13000) takes. */
unsigned target_ptx_for_cuda(unsigned cuda_version);
/* Whether a driver refuses machine code from this toolkit, as it does from a later major version.
 * False if either is 0. */
bool target_is_too_new(unsigned toolkit_version, unsigned driver_version);
/* The first CUDA release that compiles for a card, if that is later than 12.0; else 0. */
unsigned target_first_cuda(unsigned sm);
