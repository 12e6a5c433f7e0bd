/* generate_api PREPROCESSED_HEADERS: writes the driver API's table, its handlers' prototypes and
 * its exports into the current folder. It runs during the build. */
#include "api/generator/declarations.h"
#include "base/heap.h"
#include "base/text.h"

#include <stdio.h>

enum list_style { DECLARED, NAMED, AS_WORDS, DESCRIBED };

/* `first` leads the list, and `empty` stands for a list with nothing in it. */
static void write_list(FILE *file, const struct declared_function *function, enum list_style style,
                       const char *first, const char *empty) {
    fputs(*first || function->parameters.count ? first : empty, file);
    for (size_t i = 0; i < function->parameters.count; i++) {
        const struct declared_parameter *parameter = &function->parameters.items[i];
        fputs(i || *first ? ", " : "", file);
        if (style == DESCRIBED)
            fprintf(file, "{\"%s\", \"%s\"}", parameter->type, parameter->name);
        else if (style == AS_WORDS)
            fprintf(file, "WORD(%s)", parameter->name);
        else
            fputs(style == NAMED ? parameter->name : parameter->declaration, file);
    }
}

static void write_handler_head(FILE *file, const struct declared_function *function) {
    fprintf(file, "CUresult on_%s(", function->symbol);
    write_list(file, function, DECLARED, "struct call *call", "");
    fputs(")", file);
}

static void write_entries(FILE *file, const struct declarations *declarations) {
    for (size_t i = 0; i < declarations->functions.count; i++) {
        const struct declared_function *function = &declarations->functions.items[i];
        fprintf(file, "API_ENTRY(%s, (", function->symbol);
        write_list(file, function, DECLARED, "", "void");
        fprintf(file, "), %s, \"%s\", %d, %d, %zu, ", function->handled, function->name,
                declarations_version(declarations, function), function->per_thread,
                function->parameters.count);
        write_list(file, function, DESCRIBED, "", "{0}");
        fputs(")\n", file);
    }
}

static void write_handlers(FILE *file, const struct declarations *declarations) {
    for (size_t i = 0; i < declarations->functions.count; i++) {
        if (declarations->functions.items[i].per_thread)
            continue;
        write_handler_head(file, &declarations->functions.items[i]);
        fputs(";\n", file);
    }
}

/* With its streams spelled out, a per-thread call is the same as the plain one. */
static void write_stream_defaults(FILE *file, const struct declared_function *function) {
    for (size_t i = 0; function->per_thread && i < function->parameters.count; i++)
        if (string_equals(function->parameters.items[i].type, "CUstream"))
            fprintf(file, "    DEFAULT_TO_OWN_STREAM(%s);\n", function->parameters.items[i].name);
}

static void write_exports(FILE *file, const struct declarations *declarations) {
    for (size_t i = 0; i < declarations->functions.count; i++) {
        const struct declared_function *function = &declarations->functions.items[i];
        if (!function->per_thread) {
            fputs("DEFAULT_HANDLER ", file);
            write_handler_head(file, function);
            fprintf(file, " {\n    return FORWARD(call, %s, ", function->symbol);
            write_list(file, function, NAMED, "", "");
            fputs(");\n}\n", file);
        }
        fprintf(file, "CUWHY_EXPORT CUresult %s(", function->symbol);
        write_list(file, function, DECLARED, "", "void");
        fputs(") {\n", file);
        write_stream_defaults(file, function);
        fprintf(file, "    INTERCEPT(%s, on_%s(", function->symbol, function->handled);
        write_list(file, function, NAMED, "&call", "");
        fputs("), ", file);
        write_list(file, function, AS_WORDS, "", "0");
        fputs(");\n}\n", file);
    }
}

static void write_constants(FILE *file, const struct declarations *declarations) {
    for (size_t i = 0; i < declarations->constants.count; i++)
        fprintf(file, "API_CONSTANT(%s, %s)\n", declarations->constants.items[i].type,
                declarations->constants.items[i].name);
}

static const struct {
    const char *path;
    void (*write)(FILE *file, const struct declarations *declarations);
} outputs[] = {
    {"api_entries.def", write_entries},
    {"api_handlers.h", write_handlers},
    {"api_exports.def", write_exports},
    {"api_constants.def", write_constants},
};

static bool read_file(const char *path, struct text *text) {
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    char buffer[4096];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, file));)
        text_add_bytes(text, buffer, size);
    return fclose(file) == 0;
}

static bool write_outputs(const struct declarations *declarations) {
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        FILE *file = fopen(outputs[i].path, "w");
        if (file) {
            fputs("/* Generated from cuda.h by generate_api. */\n", file);
            outputs[i].write(file, declarations);
        }
        if (!file || fclose(file) != 0) {
            perror(outputs[i].path);
            return false;
        }
    }
    return true;
}

int main(int count, char **arguments) {
    struct text source = {0};
    struct declarations declarations = {0};
    if (count == 2 && read_file(arguments[1], &source))
        declarations_read(&declarations, text_string(&source));
    if (!declarations.typedefs.count)
        fputs("generate_api: its argument must be CUDA's preprocessed headers\n", stderr);
    bool done = declarations.typedefs.count && write_outputs(&declarations);
    declarations_free(&declarations);
    text_free(&source);
    return done ? 0 : 1;
}
