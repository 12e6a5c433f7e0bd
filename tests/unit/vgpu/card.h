/* Calls the virtual GPU directly, as the driver layer does. */
#pragma once

#include "vgpu/vgpu.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SYMBOL_TEXT(symbol) #symbol
/* Goes through cuda.h's renaming, to the newest version of the call. */
#define CU(name) ((__typeof__(name) *)vgpu_find_entry(SYMBOL_TEXT(name)))
#define OK(name, ...) assert_int_equal(CU(name)(__VA_ARGS__), CUDA_SUCCESS)

/* Makes the device's primary context current. */
CUcontext card_use(CUdevice device);
/* A kernel in the current context that adds 1 to the int that its argument points to. */
CUfunction card_increment(void);
CUresult card_launch(CUfunction function, CUdeviceptr argument, CUstream stream);
struct card_outcome {
    CUresult error;
    CUdevice trespassed_device; /* Or -1. */
    char refusal[256];
};

/* Launches it with every check, on an idle default stream. */
struct card_outcome card_run_checked(CUfunction function, CUdeviceptr argument);
CUdeviceptr card_int(int value);
int card_read(CUdeviceptr address);
