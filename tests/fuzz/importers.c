// Imports the input, in whichever language it is. A kernel that is refused must say why.
#include "api/handles.h"
#include "sample.h"
#include "targets.h"

void fuzz_importers(const char *input, size_t size) {
    tilesan_kernel *kernel = sample_kernel(input, size);
    REQUIRE(kernel && tilesan_kernel_name(kernel));
    REQUIRE(kernel->is_imported || kernel->trap.message[0]);
    tilesan_kernel_fits(kernel);
    // Printing takes longer than importing, so only some kernels are printed.
    if (size % 16 == 0)
        tilesan_free(tilesan_kernel_text(kernel));
    tilesan_kernel_destroy(kernel);
}
