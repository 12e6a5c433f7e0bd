#include "ledger/decode.h"

#include "base/heap.h"
#include "host/peek.h"
#include "ledger/ledger.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_STRING = 200 };

static const struct {
    const char *type, *name;
    int64_t value;
} constants[] = {
#define API_CONSTANT(type, name) {#type, #name, name},
#include "api_constants.def"
#undef API_CONSTANT
};

const char *decode_constant(const char *type, int64_t value) {
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (constants[i].value == value && string_equals(constants[i].type, type))
            return constants[i].name;
    return NULL;
}

const char *decode_error(CUresult result) {
    const char *name = decode_constant("CUresult", result);
    if (!name && BACKEND(cuGetErrorName)(result, &name) != CUDA_SUCCESS)
        name = NULL;
    return name ? name : "an unknown error";
}

static void decode_handle(struct text *text, uint64_t value) {
    if (value)
        text_format(text, "%#" PRIx64, value);
    else
        text_add(text, "NULL");
}

static void decode_address(struct text *text, uint64_t address) {
    const struct allocation *allocation = allocation_or_block_at(address);
    if (!allocation) {
        decode_handle(text, address);
        return;
    }
    if (allocation->name)
        text_add(text, allocation->name);
    else
        text_format(text, "buffer%" PRIu64, allocation->serial);
    if (address != allocation->node.start)
        text_format(text, "+%" PRIu64, address - allocation->node.start);
}

static void decode_stream(struct text *text, uint64_t value) {
    const struct stream *stream =
        value > (uint64_t)CU_STREAM_PER_THREAD ? stream_find((CUstream)value) : NULL;
    if (stream)
        text_format(text, "stream%u", stream->number);
    else if (value <= (uint64_t)CU_STREAM_PER_THREAD)
        text_add(text, value == (uint64_t)CU_STREAM_PER_THREAD ? "per-thread" : "default");
    else
        decode_handle(text, value);
}

static void decode_signed(struct text *text, uint64_t value) {
    text_format(text, "%d", (int32_t)value);
}

static void decode_unsigned(struct text *text, uint64_t value) {
    text_format(text, "%" PRIu64, value);
}

static void decode_float(struct text *text, uint64_t value) {
    float number;
    memcpy(&number, &value, sizeof number);
    text_format(text, "%g", number);
}

static void decode_string(struct text *text, uint64_t value) {
    struct arena arena = {0};
    const char *string = peek_string(&arena, (const char *)value, MOST_STRING);
    for (const char *at = string; string && *at; at++)
        if (!isprint((unsigned char)*at))
            string = NULL;
    if (string)
        text_format(text, "\"%s\"", string);
    else
        decode_handle(text, value);
    arena_free(&arena);
}

static const struct decoder {
    const char *type;
    size_t size; /* Of what a pointer to the type points to; 0 if that is not shown. */
    void (*decode)(struct text *text, uint64_t value);
} decoders[] = {
    {"CUdeviceptr", 8, decode_address},
    {"void*", 8, decode_address},
    {"char*", 8, decode_string},
    {"CUstream", 8, decode_stream},
    {"CUcontext", 8, decode_handle},
    {"CUevent", 8, decode_handle},
    {"CUmodule", 8, decode_handle},
    {"CUlibrary", 8, decode_handle},
    {"CUfunction", 8, decode_handle},
    {"CUkernel", 8, decode_handle},
    {"CUdevice", 4, decode_signed},
    {"int", 4, decode_signed},
    {"float", 4, decode_float},
    {"size_t", 8, decode_unsigned},
    {"unsigned char", 0, decode_unsigned},
    {"unsigned short", 0, decode_unsigned},
    {"unsigned int", 4, decode_unsigned},
    {"unsigned long long", 8, decode_unsigned},
    {"cuuint32_t", 4, decode_unsigned},
    {"cuuint64_t", 8, decode_unsigned},
};

/* With `pointer`, finds the decoder of what the type points to. */
static const struct decoder *decoder_of(const char *type, bool pointer) {
    size_t length = strlen(type) - pointer;
    for (size_t i = 0; i < COUNT_OF(decoders) && (!pointer || type[length] == '*'); i++)
        if (strlen(decoders[i].type) == length && !memcmp(decoders[i].type, type, length))
            return &decoders[i];
    return NULL;
}

static void decode_argument(struct text *text, const char *type, uint64_t value, bool succeeded) {
    const struct decoder *decoder = decoder_of(type, false), *pointee = decoder_of(type, true);
    const char *constant = decoder ? NULL : decode_constant(type, (int32_t)value);
    uint64_t pointed = 0;
    if (decoder) {
        decoder->decode(text, value);
    } else if (constant) {
        text_add(text, constant);
    } else if (succeeded && pointee && pointee->size &&
               peek(&pointed, (const void *)value, pointee->size)) {
        text_add(text, "[");
        pointee->decode(text, pointed);
        text_add(text, "]");
    } else if (value < 0x10000 && !strchr(type, '*')) {
        decode_unsigned(text, value);
    } else {
        decode_handle(text, value);
    }
}

void decode_call(struct text *text, const struct call *call) {
    const struct api_entry *entry = &api_entries[call->id];
    text_format(text, "%s(", entry->name);
    for (size_t i = 0; i < entry->parameter_count; i++) {
        text_format(text, "%s%s=", i ? ", " : "", entry->parameters[i].name);
        decode_argument(text, entry->parameters[i].type, call->arguments[i],
                        call->result == CUDA_SUCCESS);
    }
    text_add(text, ")");
}
