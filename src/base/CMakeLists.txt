cuwhy_part(base Threads::Threads xxhash)
