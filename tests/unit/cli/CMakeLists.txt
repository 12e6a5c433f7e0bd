cuwhy_unit_tests(cli)
