/* Lines of the user's source files, each file read once. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

/* A zeroed one is ready to use. */
struct report_sources {
    struct arena arena;
    struct name_map files;
};

/* Without its line ending; null if the file or the line is missing. Lines count from 1. */
const char *sources_line(struct report_sources *sources, const char *path, uint32_t line);
/* Gives the text of something that is not on disk, such as a notebook's cell. */
void sources_provide(struct report_sources *sources, const char *path, const char *content);
void sources_free(struct report_sources *sources);
