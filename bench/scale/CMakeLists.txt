add_executable(scale_jobs jobs.c objects.c order.c)
target_link_libraries(scale_jobs PRIVATE cuda cuda_headers base Threads::Threads)
