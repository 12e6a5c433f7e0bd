add_library(threads_plug_in MODULE plug_in.c)
target_link_libraries(threads_plug_in PRIVATE cudart13 cuda_headers)

add_executable(threads_stress stress.c)
target_link_libraries(threads_stress PRIVATE cuda cudart13 cuda_headers Threads::Threads)
target_compile_definitions(threads_stress PRIVATE PLUG_IN="$<TARGET_FILE:threads_plug_in>")
add_dependencies(threads_stress threads_plug_in)
