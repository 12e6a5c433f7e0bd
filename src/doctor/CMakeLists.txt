include(${PROJECT_SOURCE_DIR}/cmake/RuntimeNames.cmake)

cuwhy_part(doctor report ptx image profile cuda_headers runtime_names ${CMAKE_DL_LIBS})
target_compile_definitions(doctor PRIVATE EMBED_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/")
set_property(SOURCE facts/python.c PROPERTY OBJECT_DEPENDS
  ${CMAKE_CURRENT_SOURCE_DIR}/facts/python_facts.py)
set_property(SOURCE explain/articles.c PROPERTY OBJECT_DEPENDS
  ${CMAKE_CURRENT_SOURCE_DIR}/explain/articles.txt)
