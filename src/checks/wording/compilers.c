#include "checks/wording/compilers.h"

#include "base/heap.h"
#include "checks/wording/phrases.h"

#include <fnmatch.h>
#include <string.h>

#define NO_HOST_HEADERS "NVRTC has none of the host's headers, and includes few of CUDA's by itself"
#define MISSING_FILE(names) "*open source file \"" names "\"*"
#define UNDEFINED(names) "*identifier \"" names "\" is undefined*"

/* The first whose pattern fits counts. In a fix, {1} is the first thing that the message quotes. */
static const struct {
    const char *pattern, *note;
    struct spellings fix;
} advice[] = {
    {"*too much global constant data*",
     "a module has 65536 bytes of constant memory",
     {.numba = "pass the array to the kernel as an argument, from cuda.to_device(): Numba puts a "
               "global or captured array in constant memory",
      .other = "make the large table __device__ and not __constant__, or pass it as an argument"}},
    {"*too much shared data*",
     NULL,
     {.numba = "make its cuda.shared.array() smaller",
      .other = "make its __shared__ arrays smaller; or declare one extern __shared__, give its "
               "size at the launch, and raise the kernel's limit on dynamic shared memory"}},
    {"*parameter space overflowed*",
     NULL,
     {.other = "copy the large argument to device memory, and pass a pointer to it"}},

    {MISSING_FILE("@(stdio|stdlib|math|assert|string).h"),
     NO_HOST_HEADERS,
     {.other = "remove the #include: NVRTC declares printf, malloc, memcpy, assert and the math "
               "functions itself"}},
    {MISSING_FILE("@(stdint.h|stddef.h|float.h|limits.h|cstdint|cstddef|cfloat|climits|cmath|"
                  "limits|type_traits|complex|array|tuple|utility)"),
     NO_HOST_HEADERS,
     {.other =
          "include its counterpart from <cuda/std/...>, such as <cuda/std/cstdint> or "
          "<cuda/std/cmath>, with the toolkit's include and include/cccl folders given by -I"}},
    {MISSING_FILE("@(iostream|vector|string|map|algorithm|memory|cstdio|cstdlib|cstring)"),
     NO_HOST_HEADERS,
     {.other = "remove the #include, and keep host code out of this source"}},
    {MISSING_FILE("@(cuda*|cub/*|thrust/*|curand*|cooperative_groups*|mma.h)"),
     NO_HOST_HEADERS,
     {.other = "add the folder that holds {1} to the options with -I; the toolkit's are include "
               "and include/cccl"}},
    {MISSING_FILE("*"),
     NULL,
     {.other = "add the folder that holds {1} to the options with -I, or correct its name"}},

    {UNDEFINED("@(?(__)half?(2)|__float2half*|__half2float)"),
     NO_HOST_HEADERS,
     {.other = "add #include <cuda_fp16.h>"}},
    {UNDEFINED("?(__)nv_bfloat16*"), NO_HOST_HEADERS, {.other = "add #include <cuda_bf16.h>"}},
    {UNDEFINED("?(u)int@(8|16|32|64|ptr)_t"),
     NO_HOST_HEADERS,
     {.other = "write the built-in type, such as unsigned int or long long; or include "
               "<cuda/std/cstdint>, and write cuda::std::{1}"}},
    {UNDEFINED("@(INFINITY|NAN|M_PI|M_E|@(FLT|DBL|INT|UINT)_@(MAX|MIN|EPSILON))"),
     NO_HOST_HEADERS,
     {.other = "define {1} in the source, or use cuda::std::numeric_limits or <math_constants.h>"}},
    {UNDEFINED("*"), NULL, {.other = "correct the spelling of {1}, or declare it before this use"}},
    {"*namespace \"std\" has no member*",
     NO_HOST_HEADERS,
     {.other = "leave out std:: for a math function; or include the header from <cuda/std/...>, "
               "and write cuda::std::"}},
    {"*without execution space annotations*",
     NULL,
     {.other = "mark the function __device__, or __global__ if it is a kernel"}},

    {"*@(Unresolved extern function|Undefined reference to)*",
     NULL,
     {.numba = "link the code that defines {1}, and mark it extern \"C\" __device__ there",
      .other = "define {1}; or compile with -rdc=true and link the code that does, with the same "
               "parameters, and extern \"C\" on both sides or on neither"}},
    {"*Multiple definition of*",
     NULL,
     {.other = "define {1} in one input only, or make it static or inline"}},
    {"*@(not supported on .target|requires .target)*",
     NULL,
     {.other = "compile for a target that has the instruction, such as -arch=sm_90a for wgmma"}},
    {"*@(higher than default SM version|_ARCH_MISMATCH)*",
     NULL,
     {.other = "compile every input for the target that the link's -arch names"}},
    {"*@(invalid value for --gpu-architecture|_UNRECOGNIZED_ARCH|_UNSUPPORTED_ARCH)*",
     NULL,
     {.other = "name a target that this compiler knows, as in -arch=sm_90; CUDA 13's start at "
               "sm_75, so an older card needs CUDA 12's"}},
    {"*_MISSING_ARCH", NULL, {.other = "add the card's target to the options, as in -arch=sm_90"}},
    {"*@(unrecognized option|_UNRECOGNIZED_OPTION)*",
     NULL,
     {.other = "remove that option, which may be one of nvcc's; pass each as a string of its own"}},
    {"*_LTO_NOT_ENABLED", NULL, {.other = "add -lto to the link's options"}},
    {"*@(_OUTDATED_LIBRARY|Unsupported .version|newer than)*",
     NULL,
     {.other = "install an nvJitLink that is at least as new as the compiler of its inputs"}},
    {"*nvrtc-builtins*",
     NULL,
     {.other = "put the libnvrtc-builtins of the same release beside libnvrtc, or on the loader's "
               "path"}},
    {"*@(_INVALID_INPUT|_INCORRECT_INPUT_TYPE|_UNRECOGNIZED_INPUT)",
     NULL,
     {.other = "pass the whole input with its own type, compiled for the target that -arch names"}},
    {"*NVJITLINK_*", NULL, {.other = "correct the link's inputs or options as the message says"}},
    {"*", NULL, {.other = "correct the source as the message says"}},
};

void compilers_advise(struct finding *finding, const char *message,
                      enum cuwhy_framework framework) {
    size_t row = 0;
    while (row < COUNT_OF(advice) - 1 && fnmatch(advice[row].pattern, message, FNM_EXTMATCH))
        row++;
    const char *quote = message + strcspn(message, "\"'");
    const char *quoted = *quote ? arena_substring(&finding->arena, quote + 1,
                                                  strchrnul(quote + 1, *quote) - quote - 1)
                                : "it";
    if (advice[row].note)
        finding_note(finding, "%s", advice[row].note);
    finding_fix(finding, "%s",
                FILL(finding, spellings_choose(&advice[row].fix, framework, false), quoted));
}
