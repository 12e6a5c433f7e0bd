#include "cli/commands.h"

enum {
    REPORT_OPTIONS = OPTION_BIT(STRICT) | OPTION_BIT(SUPPRESS) | OPTION_BIT(GENERATE) |
                     OPTION_BIT(JSON) | OPTION_BIT(SARIF) | OPTION_BIT(HTML),
    COLLECT_OPTIONS = (1u << OPTION_COUNT) - 1,
    RUN_OPTIONS = COLLECT_OPTIONS & ~(OPTION_BIT(QUIET) | OPTION_BIT(RESUME) | OPTION_BIT(JOB)),
};

const struct command command_table[] = {
    {
        .name = "run",
        .operands = "[--] PROGRAM [ARGS...]",
        .summary = "run a CUDA program unchanged, and explain why it fails",
        .run = command_run,
        .rules = {.allowed = RUN_OPTIONS, .stops_at_operand = true},
        .least_operands = 1,
        .most_operands = SIZE_MAX,
        .examples =
            {
                {"cuwhy run python train.py", "on the GPU, or on a virtual one if there is none"},
                {"cuwhy run --device t4 ./solver",
                 "with the limits of a card that you do not have"},
                {"cuwhy run --show classify python bayes.py", "see a kernel's arrays"},
                {"cuwhy run --strict --sarif out.sarif ./tests", "in CI"},
                {"mpirun -n 4 cuwhy run --json rank%r.json ./job", "a report for each rank"},
            },
    },
    {
        .name = "doctor",
        .operands = "",
        .summary = "find what is wrong with this machine's driver, toolkit, packages or caches",
        .run = command_doctor,
        .rules = {.allowed = REPORT_OPTIONS},
    },
    {
        .name = "inspect",
        .operands = "FILE...",
        .summary = "show the device code in a file or a folder, and whether it loads on a card",
        .run = command_inspect,
        .rules = {.allowed = REPORT_OPTIONS | OPTION_BIT(DEVICE) | OPTION_BIT(KERNEL)},
        .least_operands = 1,
        .most_operands = SIZE_MAX,
        .examples =
            {
                {"cuwhy inspect --device t4 ./solver", "will this program run on a T4?"},
                {"cuwhy inspect --kernel softmax libtorch_cuda.so",
                 "some kernels of a large library"},
            },
    },
    {
        .name = "explain",
        .operands = "CODE|NAME|KIND|LINE",
        .summary = "give the usual causes of a CUDA error, or of a kind of finding",
        .run = command_explain,
        .rules = {.stops_at_operand = true},
        .least_operands = 1,
        .most_operands = SIZE_MAX,
        .examples =
            {
                {"cuwhy explain 700", "by number"},
                {"cuwhy explain 'CUDA error: invalid device ordinal'", "a line from any framework"},
            },
    },
    {
        .name = "report",
        .operands = "REPORT.json...",
        .summary = "merge saved reports, and render them in any format",
        .run = command_report,
        .rules = {.allowed = REPORT_OPTIONS},
        .least_operands = 1,
        .most_operands = SIZE_MAX,
        .examples = {{"cuwhy report --html job.html rank*.json", "one page for a whole job"}},
    },
    {
        .name = "devices",
        .operands = "",
        .summary = "list the cards that the virtual GPU can be",
        .run = command_devices,
    },
    {
        .name = "completion",
        .operands = "bash|zsh",
        .summary = "print a completion script for a shell",
        .run = command_completion,
        .least_operands = 1,
        .most_operands = 1,
        .examples = {{"source <(cuwhy completion bash)", "complete cuwhy's options in this shell"}},
    },
    {
        .name = "collect",
        .operands = "[FOLDER]",
        .summary = "collect findings in the background for the calling process, and print the "
                   "variables that it needs",
        .run = command_collect,
        .rules = {.allowed = COLLECT_OPTIONS},
        .most_operands = 1,
        .hidden = true,
    },
    {
        .name = "trial",
        .operands = "",
        .summary = "run the doctor's small kernel through whichever driver is loaded",
        .run = command_trial,
        .hidden = true,
    },
    {
        .name = "manual",
        .operands = "",
        .summary = "print the source of the man page",
        .run = command_manual,
        .hidden = true,
    },
    {0},
};
