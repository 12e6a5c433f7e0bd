#include "cli/commands.h"
#include "doctor/machine.h"
#include "profile/profile.h"

#include <stdio.h>

static void print_profile(const struct profile *profile) {
    printf("%-8s %-26s %2u.%-2u %6.1f GiB %5u %11u  %s\n", profile->id, profile->name,
           profile->capability / 10, profile->capability % 10, (double)profile->memory / (1 << 30),
           profile->multiprocessors, profile->max_grid[0],
           profile->recorded ? "recorded from a card" : "published limits");
}

int command_devices(const struct options *options) {
    (void)options;
    printf("%-8s %-26s %4s  %10s %5s %11s  %s\n", "profile", "card", "cc", "memory", "SMs",
           "grid x", "source");
    for (size_t i = 0; i < profile_count(); i++)
        print_profile(profile_at(i));

    printf("\n--device virtual is %s.\n", profile_at(0)->id);
    for (size_t i = 0; i < profile_count(); i++) {
        const struct profile *profile = profile_at(i);
        if (profile->reported_capability != profile->capability)
            printf(
                "%s keeps its limits but tells a program %u.%u, the oldest that still compiles.\n",
                profile->id, profile->reported_capability / 10, profile->reported_capability % 10);
    }
    struct driver_facts driver;
    driver_examine(&driver, DRIVER_STARTED, false);
    if (driver.stage == DRIVER_STARTED)
        printf("--device gpu, and auto, is this machine's %s.\n", driver.cards[0].name);
    else
        printf("--device auto is virtual here: %s.\n",
               driver_is_present(&driver) ? driver.reason : "no NVIDIA driver was found");
    return 0;
}
