# Objects and not an archive, so that libcuda keeps the exports that nothing in it calls.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ledger OBJECT ${sources})
target_link_libraries(ledger PUBLIC channel api exec profile ptx image host base)
cuwhy_clear_with_stores(ledger)
