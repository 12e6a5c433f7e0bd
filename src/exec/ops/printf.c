/* vprintf, as the driver formats it on the host: each argument is aligned to its own size. */
#include "exec/ops/ops.h"

#include <string.h>

enum { MAX_ARGUMENTS = 32, MAX_STRING = 1 << 20, MAX_WIDTH = 1 << 16 };

struct printf_state {
    struct ops_services *services;
    unsigned lane;
    uint64_t next_argument;
    int argument_count;
};

/* A byte at a time, since the next may be out of bounds. */
static void read_string(const struct printf_state *printer, uint64_t address, int limit,
                        struct text *string) {
    for (int i = 0; i < limit; i++) {
        char byte = 0;
        printer->services->read(printer->services, printer->lane, address + i, &byte, 1);
        if (!byte)
            return;
        text_add_bytes(string, &byte, 1);
    }
}

static uint64_t take_argument(struct printf_state *printer, unsigned size) {
    uint64_t address = (printer->next_argument + size - 1) & -(uint64_t)size, value = 0;
    printer->services->read(printer->services, printer->lane, address, &value, size);
    printer->next_argument = address + size;
    printer->argument_count++;
    return value;
}

static int take_number(struct printf_state *printer, const char **cursor) {
    int64_t number = 0;
    if (**cursor == '*') {
        ++*cursor;
        number = (int32_t)take_argument(printer, 4);
    } else {
        for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
            number = number < MAX_WIDTH ? number * 10 + (**cursor - '0') : number;
    }
    return number > MAX_WIDTH ? MAX_WIDTH : number < -MAX_WIDTH ? -MAX_WIDTH : (int)number;
}

static void print_string(struct printf_state *printer, struct text *out, const char *pattern,
                         int width, int precision) {
    uint64_t address = take_argument(printer, 8);
    struct text string = {0};
    if (address)
        read_string(printer, address, precision < 0 ? MAX_STRING : precision, &string);
    text_format(out, pattern, width, precision, address ? text_string(&string) : "(null)");
    text_free(&string);
}

/* Prints the conversion that starts at `start`, and returns where it ends. */
static const char *print_conversion(struct printf_state *printer, struct text *out,
                                    const char *start) {
    const char *cursor = start + 1;
    size_t flag_count = strspn(cursor, "-+ #0");
    cursor += flag_count;
    int width = take_number(printer, &cursor), precision = -1;
    if (*cursor == '.') {
        cursor++;
        precision = take_number(printer, &cursor);
    }
    size_t halves = strspn(cursor, "h"), longs = strspn(cursor + halves, "lzjt");
    cursor += halves + longs;
    char letter = *cursor;
    if (!letter || !strchr("diouxXcpsfFeEgGaA", letter)) {
        text_add_bytes(out, start, letter == '%' ? 1 : cursor - start + (letter != 0));
        return cursor + (letter != 0);
    }
    bool is_integer = strchr("diouxX", letter);
    const char *size = !is_integer ? "" : longs ? "ll" : halves > 1 ? "hh" : halves ? "h" : "";
    struct text pattern = {0};
    text_format(&pattern, "%.*s*.*%s%c", (int)flag_count + 1, start, size, letter);
    if (letter == 's') {
        print_string(printer, out, pattern.bytes, width, precision);
    } else if (letter == 'p') {
        text_format(out, pattern.bytes, width, precision, (void *)take_argument(printer, 8));
    } else if (is_integer && longs) {
        text_format(out, pattern.bytes, width, precision, (long long)take_argument(printer, 8));
    } else if (is_integer || letter == 'c') {
        text_format(out, pattern.bytes, width, precision, (int)take_argument(printer, 4));
    } else {
        uint64_t bits = take_argument(printer, 8);
        double value;
        memcpy(&value, &bits, sizeof value);
        text_format(out, pattern.bytes, width, precision, value);
    }
    text_free(&pattern);
    return cursor + 1;
}

int ops_printf(struct text *out, unsigned lane, uint64_t format, uint64_t arguments,
               struct ops_services *services) {
    if (!format)
        return -1;
    struct printf_state printer = {services, lane, arguments, 0};
    struct text pattern = {0};
    read_string(&printer, format, MAX_STRING, &pattern);
    for (const char *cursor = text_string(&pattern); *cursor;) {
        /* With no arguments left, a conversion is printed as it stands. */
        bool converts = cursor[1] == '%' || (arguments && printer.argument_count < MAX_ARGUMENTS);
        if (*cursor == '%' && converts)
            cursor = print_conversion(&printer, out, cursor);
        else
            text_add_bytes(out, cursor++, 1);
    }
    text_free(&pattern);
    return printer.argument_count;
}
