// libFuzzer's way in to the target that the build names as TARGET.
#include "targets.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    TARGET((const char *)input, size);
    return 0;
}
