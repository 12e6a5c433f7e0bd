/* An entry of CuPy's cache: 40 hex digits of a hash, then an image. Between them, a module with
 * name expressions has its mangled names:
 *
 *   93 "CUPYNE" 00   01 00 00 00   0c 00 00 00 "_Z2tkIfEvPT_"      count, and each length and name
 */
#pragma once

#include "image/cursor.h"

/* What follows the header, or all of `file` if it does not start with one. */
struct cursor cupy_entry_image(struct cursor file);
