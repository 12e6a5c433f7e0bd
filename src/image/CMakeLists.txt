cuwhy_part(image host base zstd lz4 demangler)
