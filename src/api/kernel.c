#include "api/handles.h"
#include "check/silence.h"
#include "import/pallas.h"
#include "import/triton.h"
#include "ir/refs.h"
#include "memory/poison.h"

#include <stdlib.h>

void tilesan_free(char *text) {
    free(text);
}

const char *tilesan_simd(void) {
    return ts_simd()->name;
}

const char *tilesan_kind(size_t index) {
    return index < TS_KIND_COUNT - 1 ? ts_kind_names[index + 1] : NULL;
}

void tilesan_poison(void *memory, size_t bytes) {
    if (memory)
        ts_poison(memory, bytes);
}

typedef struct {
    TsArena syntax; // only the import needs the tree
    TsBuilder builder;
} Import;

static void keep_text(tilesan_kernel *kernel, const char *text, size_t length,
                      const TsLibraryPaths *libraries) {
    TsArena *arena = &kernel->arena;
    size_t count = libraries ? libraries->count : 0;
    const char **paths = TS_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        paths[i] = ts_arena_string(arena, libraries->paths[i], strlen(libraries->paths[i]));
    kernel->given =
        (TsKernelText){!libraries, ts_arena_string(arena, text, length), length, paths, count};
}

// Only Triton's kernels have `libraries`.
static bool try_import(tilesan_kernel *kernel, Import *import, const char *text, size_t length,
                       const TsLibraryPaths *libraries) {
    if (setjmp(kernel->trap.jump))
        return false;
    keep_text(kernel, text ? text : "", text ? length : 0, libraries);
    TsMlirModule module = ts_mlir_parse(&import->syntax, kernel->given.text, kernel->given.length);
    ts_builder_start(&import->builder, &kernel->arena, &kernel->ir);
    if (libraries)
        ts_import_triton(&import->builder, &module, *libraries);
    else
        ts_import_pallas(&import->builder, &module);
    ts_builder_finish(&import->builder);
    return true;
}

static tilesan_kernel *make_kernel(const char *text, size_t length,
                                   const TsLibraryPaths *libraries) {
    tilesan_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return NULL;
    kernel->arena.trap = &kernel->trap;
    Import import = {.syntax.trap = &kernel->trap};
    kernel->is_imported = try_import(kernel, &import, text, length, libraries);
    kernel->failed_at = import.builder.location;
    kernel->ir.name = kernel->ir.name ? kernel->ir.name : "?";
    ts_arena_free(&import.syntax);
    return kernel;
}

tilesan_kernel *tilesan_kernel_from_triton(const char *text, size_t length,
                                           const char *const *library_paths,
                                           size_t library_path_count) {
    return make_kernel(text, length, &(TsLibraryPaths){library_paths, library_path_count});
}

tilesan_kernel *tilesan_kernel_from_pallas(const char *text, size_t length) {
    return make_kernel(text, length, NULL);
}

void tilesan_kernel_destroy(tilesan_kernel *kernel) {
    if (kernel)
        ts_arena_free(&kernel->arena);
    free(kernel);
}

const char *tilesan_kernel_name(const tilesan_kernel *kernel) {
    return kernel->ir.name;
}

const char *tilesan_kernel_file(const tilesan_kernel *kernel, size_t index) {
    return index < kernel->ir.sources.count ? kernel->ir.sources.items[index]->path : NULL;
}

// If memory runs out, reports give the path and quote nothing.
void tilesan_kernel_set_source(tilesan_kernel *kernel, size_t index, const char *name,
                               const char *text) {
    TsTrap trap;
    kernel->arena.trap = &trap;
    if (index < kernel->ir.sources.count) {
        if (setjmp(trap.jump) == 0) {
            TsSource *source = kernel->ir.sources.items[index];
            source->name =
                name ? ts_arena_string(&kernel->arena, name, strlen(name)) : source->path;
            source->text = text ? ts_arena_string(&kernel->arena, text, strlen(text)) : NULL;
            ts_find_silences(&kernel->arena, source);
        }
    }
    kernel->arena.trap = &kernel->trap;
}

bool tilesan_kernel_casts_addresses(const tilesan_kernel *kernel) {
    return kernel->ir.casts_addresses;
}

bool tilesan_kernel_fits(const tilesan_kernel *kernel) {
    const TsChipPlan *chip = kernel->ir.chip;
    for (size_t i = 0; chip && i < chip->flaws.count; i++)
        if (chip->flaws.items[i].kind == TS_NO_ROOM)
            return false;
    return true;
}

char *tilesan_kernel_text(const tilesan_kernel *kernel) {
    TsText text = {0};
    if (kernel->is_imported)
        ts_print_kernel(&text, &kernel->ir);
    else
        ts_text_add(&text, "not imported: %s\n", kernel->trap.message);
    return ts_text_take(&text);
}
