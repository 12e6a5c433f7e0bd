#include "report/thrust.h"

#include <string.h>

static bool is_thrusts(const struct report_frame *frame) {
    return (frame->file && strstr(frame->file, "/thrust/system/detail/sequential/")) ||
           (frame->function && strstr(frame->function, "thrust::") &&
            strstr(frame->function, "::sequential::"));
}

void thrust_explain(struct report_finding *finding) {
    const struct report_location *access = finding->locations;
    if (finding->kind != FINDING_HOST_ACCESS || !finding->location_count)
        return;
    for (size_t i = 0; i < access->stack_depth; i++) {
        if (!is_thrusts(&access->stack[i]))
            continue;
        VECTOR_PUSH(&finding->notes, "the access is inside Thrust, which takes a raw pointer for "
                                     "host memory and runs the algorithm on the host");
        finding->fix =
            "pass thrust::device as the first argument, or wrap each device pointer in a "
            "thrust::device_ptr";
        return;
    }
}
