/* CUDA_VISIBLE_DEVICES, on a machine with one card. It is read once, so each value has a process.
 */
#include "driver.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UUID_SIZE = 41 };

/* Writes the first device's UUID, if there is one. */
static void try_value(const char *label, const char *value, char *uuid_text) {
    pid_t child = fork();
    if (child) {
        waitpid(child, NULL, 0);
        return;
    }
    int count = -1;
    CUuuid uuid;
    setenv("CUDA_VISIBLE_DEVICES", value, 1);
    conformance_print_text("CUDA_VISIBLE_DEVICES", label);
    CALL(cuInit(0));
    CALL(cuDeviceGetCount(&count));
    SHOW(count);
    if (count == 1 && cuDeviceGetUuid(&uuid, 0) == CUDA_SUCCESS) {
        uuid_text += sprintf(uuid_text, "GPU");
        for (int i = 0; i < 16; i++)
            uuid_text += sprintf(uuid_text, "%s%02x", 0x551 >> i & 1 ? "-" : "",
                                 (unsigned char)uuid.bytes[i]);
    }
    _exit(0);
}

GROUP(visible_devices) {
    static const char *const values[] = {"",   "none", "abc", "1",   "-1",  "1,0",
                                         ",0", "GPU-", "0,0", "0",   " 0",  "0 ",
                                         "00", "0,",   "0x",  "0,1", "0,-1"};
    char *uuid = mmap(NULL, UUID_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char label[16];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        snprintf(label, sizeof label, "\"%s\"", values[i]);
        try_value(label, values[i], uuid);
    }
    try_value("the UUID", uuid, uuid);
    try_value("the start of the UUID", strndup(uuid, 8), uuid);
}
