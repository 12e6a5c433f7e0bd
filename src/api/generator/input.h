/* What the generator reads, once the compiler has preprocessed it. */
#include "api/extras.h"

#include <cudaTypedefs.h>
