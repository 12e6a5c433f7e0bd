#include "base/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *require(void *memory) {
    if (!memory) {
        fputs("cuwhy: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *heap_allocate(size_t size) {
    return require(calloc(1, size ? size : 1));
}

void *heap_aligned(size_t size, size_t alignment) {
    return require(aligned_alloc(alignment, size));
}

void *heap_resize(void *memory, size_t size) {
    size = size ? size : 1;
    return require(memory ? realloc(memory, size) : malloc(size));
}

void *heap_copy(const void *memory, size_t size) {
    void *copy = heap_resize(NULL, size);
    return size ? memcpy(copy, memory, size) : copy;
}

char *heap_string(const char *string) {
    return string ? heap_copy(string, strlen(string) + 1) : NULL;
}
