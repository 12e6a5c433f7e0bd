/* The line that NVIDIA's driver prints on stderr for a kernel's failed assertion. */
#pragma once

#include <stdbool.h>

/* Call once, with an address inside the driver. What it prints does not change. */
void assert_text_watch(const void *in_driver);
/* The next piece of what has been printed. */
void assert_text_add(const char *piece);

struct assert_text {
    char place[256], function[256], condition[512];
};

/* The first that it has printed. Waits a moment for one, since another thread prints it. */
bool assert_text_take(struct assert_text *text);
