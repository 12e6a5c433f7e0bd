/* The texts that a program hands to NVRTC, and the files where its user can find their lines. */
#pragma once

#include "base/export.h"
#include "base/finding.h"
#include "base/text.h"

struct compiled_source {
    const char *name, *text;
};

/* The program itself comes first, and then its headers. */
typedef VECTOR(struct compiled_source) compiled_sources;

/* A line that the compiler names, as the user knows it. The file is null if they cannot know it, as
 * in a framework's own part of a kernel. Strings live in the arena. Hold no lock. */
struct site_frame sources_place_line(struct arena *arena, const compiled_sources *sources,
                                     const char *path, uint32_t line);
/* Does the same to each line of some PTX. */
void sources_place_ptx(const compiled_sources *sources, struct text *ptx);

/* An adapter's way to find a source among the strings of Python's files. It fills in the file's
 * line for each of the source's, or 0, and the file's path; or it gives 0. */
typedef uint32_t cuwhy_source_finder(const char *source, uint32_t *lines, uint32_t line_count,
                                     char *path, uint32_t path_size);
CUWHY_EXPORT void cuwhy_set_source_finder(cuwhy_source_finder *finder);
