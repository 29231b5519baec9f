// Shows AddressSanitizer the bounds of what our own allocators hand out. Other builds do nothing.
#ifndef TILESAN_BASE_REDZONE_H
#define TILESAN_BASE_REDZONE_H

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define TS_HAS_REDZONES
#endif
#endif

#if defined(TS_HAS_REDZONES) || defined(__SANITIZE_ADDRESS__)
#include <stddef.h>
// The sanitizer's own header has `const`, from which gcc concludes that they read the memory.
void __asan_poison_memory_region(void *memory, size_t bytes);
void __asan_unpoison_memory_region(void *memory, size_t bytes);
enum { TS_REDZONE_BYTES = 16 };
#define TS_FORBID(memory, bytes) __asan_poison_memory_region(memory, bytes)
#define TS_ALLOW(memory, bytes) __asan_unpoison_memory_region(memory, bytes)
#else
enum { TS_REDZONE_BYTES = 0 };
#define TS_FORBID(memory, bytes) ((void)0)
#define TS_ALLOW(memory, bytes) ((void)0)
#endif

#endif
