/* Declares `name` as the terminated content of a file in the part's folder, which the build passes
 * as EMBED_FOLDER. */
#pragma once

#define EMBED_TEXT(name, file)                                              \
    extern const char name[] __attribute__((visibility("hidden")));         \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" EMBED_FOLDER file \
            "\"\n.byte 0\n.popsection")
