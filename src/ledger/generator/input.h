/* What the generator reads, once the compiler has preprocessed it. */
#include "ledger/api_extras.h"

#include <cudaTypedefs.h>
