cuwhy_unit_tests(api)
