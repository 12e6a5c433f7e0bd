target_sources(cuda PRIVATE backend.c)
