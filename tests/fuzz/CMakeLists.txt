# The targets are a library, as the C tests run them too.
add_library(fuzz_targets STATIC failures.c importers.c machine.c parser.c sample.c)
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC internals m Threads::Threads)
foreach(name malloc calloc aligned_alloc realloc free pthread_create newlocale ts_arena_alloc
        ts_arena_string ts_arena_grow)
  target_link_options(fuzz_targets PUBLIC LINKER:--wrap=${name},--undefined=__wrap_${name})
endforeach()

if(TILESAN_FUZZ)
  # libFuzzer is to learn only from the library.
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_library(fuzz_mutator OBJECT mutator.c)
  target_compile_options(fuzz_mutator PRIVATE -fno-sanitize=all -O2)
  foreach(name parser importers machine)
    add_executable(fuzz_${name} entry.c $<TARGET_OBJECTS:fuzz_mutator>)
    target_compile_definitions(fuzz_${name} PRIVATE TARGET=fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_targets -fsanitize=fuzzer)
  endforeach()
endif()
