/* A host object: its symbol tables by our reader, and addresses to lines as the collector does. */
#include "report/symbols.h"
#include "fuzz.h"
#include "image/elf.h"
#include "report/paths.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MOST_LOOKUPS = 8 };

static void read_table(const struct elf_file *file, uint32_t type, const char *path) {
    struct report_symbols resolver = {0};
    struct elf_symbols table = elf_find_symbols(file, type);
    for (size_t i = 0, lookups = 0; i < table.count; i++) {
        Elf64_Sym symbol;
        fuzz_read(elf_symbol_at(&table, i, &symbol));
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || lookups++ >= MOST_LOOKUPS)
            continue;
        const struct symbols_answer *answer =
            symbols_find(&resolver, path, symbol.st_value + symbol.st_size / 2);
        for (size_t depth = 0; depth < answer->count; depth++) {
            fuzz_read(answer->frames[depth].file);
            fuzz_read(answer->frames[depth].function);
        }
    }
    symbols_free(&resolver);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct elf_file file;
    if (!elf_open(&file, bytes, size))
        return 0;
    for (size_t i = 0; i < file.section_count; i++)
        fuzz_read(elf_section_at(&file, i).name);
    int copy = memfd_create("object", MFD_CLOEXEC);
    REQUIRE(descriptor_write(copy, bytes, size));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    read_table(&file, SHT_SYMTAB, path);
    read_table(&file, SHT_DYNSYM, path);
    close(copy);
    return 0;
}
