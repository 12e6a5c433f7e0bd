#include "image/target.h"

#include "base/heap.h"

bool target_cubin_fits(struct image_target target, unsigned sm) {
    if (target.suffix == 'a')
        return target.sm == sm;
    return target.sm / 10 == sm / 10 && target.sm <= sm;
}

bool target_ptx_fits(struct image_target target, unsigned sm) {
    return target.suffix ? target_cubin_fits(target, sm) : target.sm <= sm;
}

/* From the release history in the PTX ISA manual. */
static const struct {
    unsigned ptx, cuda;
} releases[] = {
    {43, 7050},  {50, 8000},  {60, 9000},  {61, 9010},  {62, 9020},  {63, 10000}, {64, 10010},
    {65, 10020}, {70, 11000}, {71, 11010}, {72, 11020}, {73, 11030}, {74, 11040}, {75, 11050},
    {76, 11060}, {77, 11070}, {78, 11080}, {80, 12000}, {81, 12010}, {82, 12020}, {83, 12030},
    {84, 12040}, {85, 12050}, {86, 12070}, {87, 12080}, {88, 12090}, {90, 13000}, {91, 13010},
    {92, 13020}, {93, 13030}, {94, 13040}, {95, 13050},
};

unsigned target_cuda_for_ptx(unsigned ptx_version) {
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].ptx >= ptx_version)
            return releases[i].cuda;
    return 0;
}

unsigned target_ptx_for_cuda(unsigned cuda_version) {
    size_t i = COUNT_OF(releases) - 1;
    if (cuda_version > releases[i].cuda) {
        /* Since 13.0, both numbers have gone up in step. */
        return (cuda_version / 1000 - 4) * 10 + cuda_version % 1000 / 10;
    }
    while (i > 0 && releases[i].cuda > cuda_version)
        i--;
    return releases[i].ptx;
}

bool target_is_too_new(unsigned toolkit_version, unsigned driver_version) {
    return driver_version && toolkit_version / 1000 > driver_version / 1000;
}

unsigned target_first_cuda(unsigned sm) {
    return sm == 100 || sm == 120 ? 12080 : sm == 103 || sm == 121 ? 12090 : sm == 110 ? 13000 : 0;
}
