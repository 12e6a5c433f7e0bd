/* PyTorch's tensors, read through its stable C API. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* An at::Tensor. */
struct tensor;

struct tensor_facts {
    int32_t device; /* -1 unless it is on a card. */
    uint32_t type;  /* From cuwhy_type(). */
    int64_t rank, address;
    const int64_t *sizes, *strides;
};

/* Takes the handle of libtorch_cuda. The rest may be used once this has given true. */
bool tensors_learn(void *library);
/* False unless it is strided, and its elements are of a common type. It must not be nested. */
bool tensor_read(const struct tensor *tensor, struct tensor_facts *facts);
/* Writes it as an operand of ledger/adapter_operators.h, and gives the word after that. `head` has
 * the access and the name. */
int64_t *tensor_describe(int64_t *words, const struct tensor_facts *facts, int64_t head);
bool tensors_find_stream(int32_t device, int64_t *stream);
