#include "checks/calls/foreign_runtime.h"

#include "base/heap.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "checks/wording/adapters.h"
#include "host/peek.h"
#include "image/elf.h"
#include "ledger/cause.h"

#include <string.h>

/* The first table that the runtime asks for. */
static const char runtime_table[] =
    "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9";

static bool is_nvidia_library(const char *name) {
    static const char *const prefixes[] = {
        "libcublas", "libcudnn",    "libcudss",    "libcufft",    "libcufile",
        "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl",
        "libnpp",    "libnvinfer",  "libnvjpeg",   "libnvshmem",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* CUDA 12 removed texture references, so this name marks an older runtime. */
static bool has_old_runtime(const struct elf_symbols *symbols) {
    for (size_t i = 0; i < symbols->count; i++) {
        Elf64_Sym symbol;
        if (string_equals(elf_symbol_at(symbols, i, &symbol), "cudaBindTexture"))
            return true;
    }
    return false;
}

static bool names_the_runtime(const struct elf_symbols *symbols) {
    static const char mark[] = "__cudaRegisterFatBinary";
    return symbols->count && symbols->names.size &&
           memmem(symbols->names.bytes, symbols->names.size, mark, sizeof mark);
}

static void explain_copy(struct finding *finding, const char *name, const struct elf_file *file) {
    struct elf_symbols symbols = elf_find_symbols(file, SHT_SYMTAB);
    struct elf_symbols exports = elf_find_symbols(file, SHT_DYNSYM);
    if (has_old_runtime(&symbols) || has_old_runtime(&exports)) {
        finding_note(finding, "its runtime is older than CUDA 12");
        finding_fix(finding, "rebuild with CUDA 12 or 13, or use a real GPU");
        return;
    }
    if (file->section_count && !names_the_runtime(&symbols))
        finding_note(finding, "%s is stripped, so the runtime's functions cannot be found in it",
                     name);
    finding_fix(finding,
                "rebuild %s with nvcc -cudart shared (CMAKE_CUDA_RUNTIME_LIBRARY=Shared) or "
                "without stripping it, or use a real GPU",
                name);
}

static void explain_object(struct finding *finding, const char *path) {
    struct mapped_file mapped;
    struct elf_file file;
    mapped_file_open(&mapped, path);
    elf_open(&file, mapped.bytes, mapped.size);
    explain_copy(finding, basename(path), &file);
    mapped_file_close(&mapped);
}

void foreign_runtime_check(struct call *call, const CUuuid *table_id) {
    CUuuid id;
    const struct site *site = call_site(call);
    if (!site->frame_count || !site->frames[0].native || !site->frames[0].file)
        return;
    const char *path = site->frames[0].file, *name = basename(path);
    if (!is_nvidia_library(name) &&
        (!peek(&id, table_id, sizeof id) || memcmp(&id, runtime_table, sizeof id) != 0))
        return;
    struct finding *finding = finding_create(FINDING_UNSUPPORTED, FINDING_WARNING);
    finding->stops_program = true;
    finding_place(finding, "call", site);
    finding_key(finding, "NVIDIA's runtime");
    if (is_nvidia_library(name)) {
        finding_title(finding, "%s needs a real GPU", name);
        finding_note(finding, "it uses private interfaces of NVIDIA's driver");
        finding_fix(finding, "run this on a real GPU, or leave out the step that calls %s", name);
    } else {
        finding_title(finding, "%s has its own copy of the CUDA runtime, which needs a real driver",
                      name);
        if (!adapters_explain_runtime(finding, path))
            explain_object(finding, path);
    }
    finding_send(finding);
}
