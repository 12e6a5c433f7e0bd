# An archive, so that only the tests of steps have to stand in for the watch on pages.
set(order ${PROJECT_SOURCE_DIR}/src/checks/order)
add_library(order_parts STATIC ${order}/access_tree.c ${order}/atomics.c ${order}/clock.c
  ${order}/conflicts.c
  ${order}/doubts.c ${order}/flag_steps.c ${order}/history.c ${order}/overlap.c ${order}/signals.c
  ${order}/steps.c ${order}/timelines.c $<TARGET_OBJECTS:ledger>)
target_link_libraries(order_parts PUBLIC ledger)
cuwhy_unit_tests(order_parts)
