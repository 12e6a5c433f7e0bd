add_executable(ptx_stages ptx_stages.c)
target_link_libraries(ptx_stages PRIVATE instrument exec)
