cuwhy_part(profile base)
target_link_libraries(profile PRIVATE cuda_headers)
