# The targets are a library, as the C tests run them too.
add_library(fuzz_targets STATIC capture.c debugging.c failures.c importers.c machine.c parser.c
            sample.c)
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC internals m Threads::Threads)
foreach(name malloc calloc aligned_alloc realloc free pthread_create newlocale ts_arena_alloc
        ts_arena_string ts_arena_grow)
  target_link_options(fuzz_targets PUBLIC LINKER:--wrap=${name},--undefined=__wrap_${name})
endforeach()

if(TILESAN_FUZZ)
  # libFuzzer is to learn only from the library.
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_library(fuzz_mutators OBJECT mutate_capture.c mutate_text.c)
  target_compile_options(fuzz_mutators PRIVATE -fno-sanitize=all -O2)

  function(add_fuzzer name mutator)
    add_executable(${name} entry.c)
    target_compile_definitions(${name} PRIVATE TARGET=${name} MUTATOR=${mutator})
    target_link_libraries(${name} PRIVATE fuzz_mutators fuzz_targets -fsanitize=fuzzer)
  endfunction()

  add_fuzzer(fuzz_parser mutate_text)
  add_fuzzer(fuzz_importers mutate_text)
  add_fuzzer(fuzz_machine mutate_text)
  add_fuzzer(fuzz_capture mutate_capture)
else()
  # Never built, but clang-tidy must know how to read these.
  add_library(fuzz_unbuilt OBJECT EXCLUDE_FROM_ALL entry.c mutate_capture.c mutate_text.c)
  target_compile_definitions(fuzz_unbuilt PRIVATE TARGET=fuzz_parser MUTATOR=mutate_text)
endif()
