# The reader of CUDA C needs nothing else of the ledger.
add_library(c_source STATIC ${PROJECT_SOURCE_DIR}/src/ledger/c_source.c
  ${PROJECT_SOURCE_DIR}/src/ledger/source.c)
target_link_libraries(c_source PUBLIC base)
cuwhy_unit_tests(c_source)
