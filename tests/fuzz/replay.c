/* Stands in for libFuzzer: runs a target once on each file that is named. */
#include "base/mapped_file.h"
#include "fuzz.h"

int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        struct mapped_file file;
        fprintf(stderr, "%s\n", paths[i]);
        REQUIRE(mapped_file_open(&file, paths[i]));
        uint8_t *bytes = heap_copy(file.bytes, file.size);
        LLVMFuzzerTestOneInput(bytes, file.size);
        free(bytes);
        mapped_file_close(&file);
    }
    return 0;
}
