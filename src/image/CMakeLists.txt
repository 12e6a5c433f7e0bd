cuwhy_part(image base zstd lz4 demangler)
