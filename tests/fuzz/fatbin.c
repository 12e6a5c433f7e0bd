/* Any image: telling what it is, listing and unpacking its parts, and choosing among them. */
#include "fuzz.h"
#include "image/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct image *image = image_open(bytes, size);
    REQUIRE(image->problem == IMAGE_SOUND || image->detail);
    fuzz_read(image->detail);
    if (image->problem == IMAGE_SOUND) {
        image_own(image);
        for (size_t i = 0; i < image->part_count; i++) {
            size_t part_size;
            image_part_bytes(&image->parts[i], &part_size);
            image_part_cubin(&image->parts[i]);
            image_part_release(&image->parts[i]);
        }
        image_choose(image, 86);
        free(image_find_ptx(image, 90));
    }
    image_free(image);
    return 0;
}
