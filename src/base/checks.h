/* The families of checks that `--check` selects. */
#pragma once

enum check_family {
    CHECK_API = 1 << 0,
    CHECK_BOUNDS = 1 << 1,
    CHECK_INIT = 1 << 2,
    CHECK_RACE = 1 << 3,
    CHECK_SYNC = 1 << 4,
    CHECK_NUMBERS = 1 << 5,
    CHECK_ALL = (1 << 6) - 1,
};
