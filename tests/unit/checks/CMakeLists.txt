cuwhy_unit_tests(checks ledger)
