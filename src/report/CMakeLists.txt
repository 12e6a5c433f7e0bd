cuwhy_part(report base image jansson dw)
target_compile_definitions(report PRIVATE EMBED_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/")
set_property(SOURCE html/page.c PROPERTY OBJECT_DEPENDS
  ${CMAKE_CURRENT_SOURCE_DIR}/html/page.css ${CMAKE_CURRENT_SOURCE_DIR}/html/finding.css)
