/* Advice on the messages of NVIDIA's compilers and linkers. */
#pragma once

#include "base/finding.h"
#include "host/framework.h"

/* Gives the finding a fix, and a note where the message needs one. */
void compilers_advise(struct finding *finding, const char *message, enum cuwhy_framework framework);
