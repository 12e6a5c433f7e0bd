/* Forgiving access to Jansson's objects: what is absent or of the wrong type reads as a default,
 * and what is null is not written. */
#pragma once

#include "base/finding.h"
#include "base/text.h"

#include <jansson.h>

/* Null if absent. Lives as long as the object. */
const char *field_string(const json_t *object, const char *name);
int64_t field_integer(const json_t *object, const char *name, int64_t otherwise);
/* Never negative. */
uint64_t field_count(const json_t *object, const char *name);
/* A rank, a stream, a status or a process: REPORT_UNKNOWN unless it is a natural number. */
int field_number(const json_t *object, const char *name);
int field_natural(const json_t *value);
bool field_boolean(const json_t *object, const char *name);
/* The "picture" field, which is the same on the wire and in a report. */
struct finding_picture field_picture(const json_t *object, struct arena *arena);

/* Unlike json_string(), takes any bytes. */
json_t *field_text(const char *string);
void field_set_string(json_t *object, const char *name, const char *value);
void field_set_strings(json_t *object, const char *name, const char *const *values, size_t count);
void field_set_count(json_t *object, const char *name, uint64_t value);
void field_set_number(json_t *object, const char *name, int value);

/* Adds the value and a newline to the text, and releases the value. */
void field_dump(struct text *text, json_t *value);
