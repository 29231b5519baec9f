// tilesan: runs a tile kernel on the CPU, and refuses a bad access before it happens.
//
// Import a kernel once, then make a launch for each run of it, and add each launch to a report.
// Strings are UTF-8 and are copied. A function that returns a pointer returns NULL only if memory
// ran out; a returned `char *` is the caller's, for tilesan_free(). Once its sources are set, a
// kernel may serve several threads at once; a launch or a report serves one at a time.
#ifndef TILESAN_H
#define TILESAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TILESAN_API __attribute__((visibility("default")))

typedef struct tilesan_kernel tilesan_kernel;
typedef struct tilesan_launch tilesan_launch;
typedef struct tilesan_report tilesan_report;
typedef struct tilesan_capture tilesan_capture;

TILESAN_API void tilesan_free(char *text);

// The SIMD loops in use: "baseline", "avx2" or "avx512". The environment variable TILESAN_SIMD
// names a lower level than the processor's best.
TILESAN_API const char *tilesan_simd(void);

// The name of a kind of finding, such as "race"; NULL past the last. A kind keeps its index.
TILESAN_API const char *tilesan_kind(size_t index);

// Fills a whole storage that nothing has written yet, so that launches can tell which lanes are
// still undefined. Any later write, by anyone, defines what it covers.
TILESAN_API void tilesan_poison(void *memory, size_t bytes);

// Kernels

// `text` is a Triton module before any pass, in MLIR's generic form. A line in a file whose path
// starts with one of `library_paths` is never blamed: the line that called it is. Text that is
// malformed, or that holds something unknown, gives a kernel whose launches are unchecked.
TILESAN_API tilesan_kernel *tilesan_kernel_from_triton(const char *text, size_t length,
                                                       const char *const *library_paths,
                                                       size_t library_path_count);
// `text` is a Pallas kernel with its grid, its blocks, its chip and its mesh, as the Python package
// prints one. Captures hold such text, so every later release reads it too. One launch runs it on
// every device of the mesh.
TILESAN_API tilesan_kernel *tilesan_kernel_from_pallas(const char *text, size_t length);
TILESAN_API void tilesan_kernel_destroy(tilesan_kernel *kernel);

// As reports give it.
TILESAN_API const char *tilesan_kernel_name(const tilesan_kernel *kernel);

// The paths of the user's files that the kernel's lines are in; NULL past the last.
TILESAN_API const char *tilesan_kernel_file(const tilesan_kernel *kernel, size_t index);

// Gives that file's name in reports, and the text that they quote, in which a comment
// `# tilesan: ignore[KIND, ...]` silences those kinds on its line. The library opens no files.
TILESAN_API void tilesan_kernel_set_source(tilesan_kernel *kernel, size_t index, const char *name,
                                           const char *text);

// Whether it makes pointers from integers, and so needs tilesan_launch_add_storage().
TILESAN_API bool tilesan_kernel_casts_addresses(const tilesan_kernel *kernel);

// False if it needs more on-chip memory than there is, which each launch then reports.
TILESAN_API bool tilesan_kernel_fits(const tilesan_kernel *kernel);

// The tile IR, for people to read; the form may change.
TILESAN_API char *tilesan_kernel_text(const tilesan_kernel *kernel);

// Launches

typedef enum {
    TILESAN_FINISHED = 0,  // every program ran; there may be warnings, or dropped accesses
    TILESAN_RUNNING = 1,   // the time is up: run it again, or destroy it
    TILESAN_FAULT = 2,     // an error stopped it
    TILESAN_UNCHECKED = 3, // it could not be run to its end, whatever the cause
} tilesan_status;

typedef enum {
    TILESAN_THREADS = 0,    // 1 to 1024; by default, one for each processor that we may use
    TILESAN_KEEP_GOING = 1, // nonzero: drop the bad lanes of an access, and go on
    TILESAN_DENSE = 2,      // nonzero: compute every lane of every tile; slower, and no different
    TILESAN_CHECKS = 3,     // bit i: look for tilesan_kind(i); by default, all but "nan"
    TILESAN_SCHEDULE = 4,   // the order in which programs start: a tilesan_order, or a seed from 0
    TILESAN_RESIDENT = 5,   // 1 to 16384 programs are live at once; by default 4224, as on an H100
    // These two say how the kernel would be compiled.
    TILESAN_WARPS = 6, // in a program: 1 to 1024; by default 4
    TILESAN_FENCED_ATOMICS =
        7, // nonzero: with a barrier before each release and after each acquire
    // These three are for Pallas kernels.
    TILESAN_READS_OUTSIDE =
        8,                 // nonzero: what a read finds outside its ref is undefined, not a fault
    TILESAN_ZERO_FILL = 9, // nonzero: undefined lanes hold zero, not NaN
    TILESAN_MAY_GET_UNDEFINED =
        10, // nonzero: inputs may hold what an earlier launch left undefined
    // Nonzero: the compiler fences a thread's own writes to shared memory, so a lack only warns.
    TILESAN_FENCED_WRITES = 11,
    // Nonzero: run only what feeds addresses, masks and branches. Results may be left unwritten.
    TILESAN_ADDRESSES_ONLY = 12,
    // Nonzero: keep what tilesan_launch_capture() needs. Set it before adding any argument.
    TILESAN_RECORD = 13,
} tilesan_option;

typedef enum { TILESAN_FORWARD = -1, TILESAN_REVERSE = -2 } tilesan_order;

// The kernel must outlive the launch. A call below that is given something invalid is remembered,
// and makes the launch unchecked, with the cause.
TILESAN_API tilesan_launch *tilesan_launch_create(const tilesan_kernel *kernel, int64_t x,
                                                  int64_t y, int64_t z);
TILESAN_API void tilesan_launch_destroy(tilesan_launch *launch);

TILESAN_API void tilesan_launch_set(tilesan_launch *launch, tilesan_option option, int64_t value);

// For reports: the compile-time values, as in "BLOCK=32", and the line that launches. Each string
// may be NULL.
TILESAN_API void tilesan_launch_describe(tilesan_launch *launch, const char *config,
                                         const char *file, uint32_t line);

// Lines of a file, by its name in reports. With no file, it is anywhere.
typedef struct {
    const char *file;
    uint32_t first_line, last_line;
} tilesan_place;

// Excuses the findings that match all of it.
typedef struct {
    uint32_t errors, warnings;  // bit i: those of tilesan_kind(i)
    tilesan_place place, rival; // a race has two, in either order
    const char *argument;       // NULL for any
    // False: they are silenced, as by a comment. True: they are in a baseline, so the launch goes
    // on as under TILESAN_KEEP_GOING, and reports list them apart.
    bool is_known;
} tilesan_waiver;

// These are not copied: they, and their strings, must last until the launch has ended.
TILESAN_API void tilesan_launch_waive(tilesan_launch *launch, const tilesan_waiver *waivers,
                                      size_t count);

// Add one argument for each parameter, in order. A host descriptor is several: its tensor; an
// integer of tilesan_descriptor_flag bits; its sizes; its strides.
typedef enum { TILESAN_PAD_WITH_NAN = 1, TILESAN_ROUND_TO_TF32 = 2 } tilesan_descriptor_flag;

// Cut to the parameter's width. For a pointer it is an address, to be found among the storages.
TILESAN_API void tilesan_launch_add_integer(tilesan_launch *launch, const char *name,
                                            int64_t value);
// Rounded to the parameter's type.
TILESAN_API void tilesan_launch_add_float(tilesan_launch *launch, const char *name, double value);

// The storage is the `bytes` at `memory`, which the kernel believes to be at `address`: the same
// number, unless it is a copy. The tensor starts `offset` bytes into it; strides count elements.
// `dtype` is its name in reports.
TILESAN_API void tilesan_launch_add_tensor(tilesan_launch *launch, const char *name, void *memory,
                                           size_t bytes, uint64_t address, size_t offset,
                                           const char *dtype, size_t element_bytes, size_t rank,
                                           const int64_t *shape, const int64_t *strides);

// A storage that is no argument, but that the kernel may reach by casting an integer.
TILESAN_API void tilesan_launch_add_storage(tilesan_launch *launch, void *memory, size_t bytes,
                                            uint64_t address);

// A Pallas kernel has its own grid, so its launch is made with (1, 1, 1), and takes only these: for
// each device in row-major order, the operands and then the results, each packed in row-major
// order. Each has SIZE_MAX bytes on a device that does not run the kernel. A result may be the very
// memory of the operand that it aliases. Other operands are never written.
TILESAN_API void tilesan_launch_add_array(tilesan_launch *launch, void *memory, size_t bytes);

// Whether a Pallas launch that has ended left undefined lanes in its results.
TILESAN_API bool tilesan_launch_left_undefined(const tilesan_launch *launch);

// For reports: the line that allocated the storage at `memory` and had it poisoned.
TILESAN_API void tilesan_launch_add_allocation(tilesan_launch *launch, const void *memory,
                                               const char *file, uint32_t line);

// For TILESAN_ADDRESSES_ONLY: the storage at `memory` does not hold its true values. Unless it
// `has_memory`, that pointer is only a name, which no other storage's bytes overlap. The launch is
// unchecked if it needs them.
TILESAN_API void tilesan_launch_withhold(tilesan_launch *launch, const void *memory,
                                         bool has_memory);
// Whether a launch that has ended left out its writes to the storage at `memory`.
TILESAN_API bool tilesan_launch_skipped(const tilesan_launch *launch, const void *memory);

// Whether running may change the storage at `memory`. Ask once everything has been added.
TILESAN_API bool tilesan_launch_may_write(tilesan_launch *launch, const void *memory);

// Runs for about that long, or to the end if `milliseconds` is negative. No thread of ours runs
// between calls.
TILESAN_API tilesan_status tilesan_launch_run(tilesan_launch *launch, int milliseconds);

// How many programs, or grid steps, have finished.
TILESAN_API int64_t tilesan_launch_progress(const tilesan_launch *launch);

// How a launch divides its data, as JSON; the form may change. It has the `kernel` and its
// `config`; the `tiles` that it accesses, as shapes; its `grids`; and the shapes of its `arrays`.
TILESAN_API char *tilesan_launch_shapes(const tilesan_launch *launch);

// What the kernel has printed since the last call, in the order of its programs; NULL if nothing.
// Take it after each run: a launch with much to print returns early.
TILESAN_API char *tilesan_launch_take_output(tilesan_launch *launch);

// Reports

typedef enum {
    TILESAN_LAUNCHES = 0, // that were checked
    TILESAN_ERRORS = 1,
    TILESAN_WARNINGS = 2,
    TILESAN_ENTRIES = 3,  // errors, warnings, and the distinct reasons for unchecked launches
    TILESAN_SILENCED = 4, // findings that are in no entry
} tilesan_count;

TILESAN_API tilesan_report *tilesan_report_create(void);
TILESAN_API void tilesan_report_destroy(tilesan_report *report);

// Takes in a launch that will run no more. A fault that the report has already met is counted, not
// listed again; a launch that is still running is unchecked. These two return false if memory ran
// out.
TILESAN_API bool tilesan_report_add(tilesan_report *report, const tilesan_launch *launch);
// For a launch that never reached the library.
TILESAN_API bool tilesan_report_add_unchecked(tilesan_report *report, const char *kernel,
                                              const char *file, uint32_t line, const char *reason);

TILESAN_API int64_t tilesan_report_count(const tilesan_report *report, tilesan_count what);

// 86 for an error (or, if `strict`, a warning), else 87 if a launch was unchecked, else 0.
TILESAN_API int tilesan_report_exit_status(const tilesan_report *report, bool strict);

// Entries keep their places as more are added. Texts end with a newline; one past the last is "".
TILESAN_API char *tilesan_report_entry(const tilesan_report *report, size_t index, bool colour);
TILESAN_API char *tilesan_report_summary(const tilesan_report *report, bool colour);
TILESAN_API char *tilesan_report_json(const tilesan_report *report);

// Captures: a launch as one file, which every later release opens

#define TILESAN_CAPTURE_MAGIC "\x89tscap\r\n" // the file's first bytes
#define TILESAN_MOST_CAPTURE_BYTES ((size_t)1 << 31)

// The file, of `*length` bytes, for a launch that has run under TILESAN_RECORD and whose storages
// are still as it left them. It holds them as they were before. If there can be no file, returns
// NULL, and `*refusal` is a constant that says why.
TILESAN_API char *tilesan_launch_capture(const tilesan_launch *launch, bool strict, size_t *length,
                                         const char **refusal);

// `file` may be anything. It is not copied: it must outlive the capture. One whose storages would
// take more than `most_memory` bytes is refused.
TILESAN_API tilesan_capture *tilesan_capture_open(const void *file, size_t length,
                                                  size_t most_memory);
TILESAN_API void tilesan_capture_destroy(tilesan_capture *capture);

// Why the file was refused; NULL if it was not.
TILESAN_API const char *tilesan_capture_refusal(const tilesan_capture *capture);

// For tilesan_report_exit_status().
TILESAN_API bool tilesan_capture_is_strict(const tilesan_capture *capture);

// The launch as it was before it ran, with storages of its own; its options may still be set. The
// capture must outlive it. NULL if the file was refused, too.
TILESAN_API tilesan_launch *tilesan_capture_launch(const tilesan_capture *capture);

#ifdef __cplusplus
}
#endif

#endif
