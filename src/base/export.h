/* Marks a function that other shared objects may call. All others are hidden. */
#pragma once

#define CUWHY_EXPORT __attribute__((visibility("default")))
