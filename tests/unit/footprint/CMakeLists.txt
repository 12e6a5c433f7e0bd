add_library(footprint STATIC ${PROJECT_SOURCE_DIR}/src/checks/order/footprint.c)
target_link_libraries(footprint PUBLIC base)
cuwhy_unit_tests(footprint)
