/* What the jobs share. Each takes its size, and calls the driver in the primary context. */
#pragma once

#include <cuda.h>

#define OK(call) require((call), #call)

void require(CUresult result, const char *call);
void use_primary_context(void);

/* PTX, to free(), of `count` kernels named kernel0 and so on. Each has `steps` of arithmetic. */
char *make_ptx(size_t count, size_t steps);
/* The kernel of a module that has one. */
CUfunction load_small_kernel(void);
/* 128 bytes, which one block of 32 threads fills. */
CUdeviceptr allocate(void);
void launch_small(CUfunction kernel, CUdeviceptr out, CUstream stream);

/* In objects.c: each makes `count` objects of one kind, uses each, and destroys them. */
void make_contexts(size_t count);
void make_resets(size_t count);
void make_modules(size_t count);
void make_kernels(size_t count);
void make_streams(size_t count);
void make_events(size_t count);
void make_chain(size_t count);
void make_wide_graph(size_t count);
void make_managed(size_t count);
void make_pinned(size_t count);
void make_mappings(size_t count);
void make_textures(size_t count);
void make_threads(size_t count);
void make_warnings(size_t count);

/* In order.c: each submits `count` pieces of work of one pattern, and waits only at the end. */
void order_slices(size_t count);
void order_columns(size_t count);
void order_growing_reads(size_t count);
void order_callbacks(size_t count);
void order_held_streams(size_t count);
void order_values(size_t count);
void order_captured_forks(size_t count);
void order_graphs(size_t count);
