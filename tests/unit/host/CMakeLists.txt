cuwhy_unit_tests(host)
