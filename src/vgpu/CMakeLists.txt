file(GLOB sources CONFIGURE_DEPENDS *.c core/*.c memory/*.c work/*.c code/*.c graph/*.c)
add_library(vgpu STATIC ${sources})
# Turns cuda.h's renaming macros off, and declares every version of each call.
target_compile_definitions(vgpu PRIVATE __CUDA_API_VERSION_INTERNAL)
target_link_libraries(vgpu PUBLIC profile exec image ptx cuda_headers m)
