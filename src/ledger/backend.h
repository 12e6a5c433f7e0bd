/* What stands behind our libcuda: the real driver or the virtual GPU. */
#pragma once

#include "api/table.h"

/* Filled before any handler runs. No member is null: one that the back end lacks returns
 * CUDA_ERROR_NOT_SUPPORTED. Calls made through it are neither recorded nor checked. */
struct backend {
#define API_ENTRY(symbol, parameters, ...) CUresult(*symbol) parameters;
#include "api_entries.def"
#undef API_ENTRY
};

extern struct backend backend;

/* Call once, before anything below. `find_entry` gives null for what the back end lacks. */
void backend_fill(void *(*find_entry)(enum api_id id));
/* Stands in for an entry of any signature. */
CUresult backend_not_supported(void);

bool backend_is_virtual(void);
/* With CUWHY_SIMULATED_CARD set, the virtual GPU poses as a real one and checks nothing itself, so
 * that the path for real cards can be tested without one. backend_is_virtual() is then false. */
bool backend_is_simulated(void);
/* The back end's own function for an entry, or null. */
void *backend_entry(enum api_id id);

/* "NVIDIA H200". Valid for ever. */
const char *backend_device_name(CUdevice device);
/* 0 if the back end does not answer. */
int backend_attribute(CUdevice device, CUdevice_attribute attribute);

/* Whether the back end has memory at an address. */
bool backend_knows_address(uint64_t address);
/* Whether that memory is pinned or managed. */
bool backend_host_reaches(uint64_t address);

/* Reads device memory. A real GPU does it in `context`, or in the current one if that is null. */
bool backend_read_memory(CUcontext context, void *to, uint64_t address, size_t size);
/* The module's variable that holds a device address. Only the virtual GPU can tell; else null. */
const struct ptx_variable *backend_variable_at(uint64_t address);

/* On the virtual GPU: whether work is left that will run outside any call. */
bool backend_has_queued_work(void);
