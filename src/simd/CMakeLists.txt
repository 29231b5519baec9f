# The same sources are compiled once for each level; dispatch.c picks one at start-up.
set(sources convert.c copy.c dot.c float.c fold.c integer.c level.c search.c)
set_source_files_properties(dot.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# Only the loops that are marked are to be vectorised: -O3 would build for longer, and run no faster.
set(options -fno-strict-aliasing)
if(NOT TILESAN_SANITIZE)
  list(APPEND options -O2)
endif()
if(TILESAN_FUZZ)
  # Here these would take minutes to build, and AddressSanitizer sees where a pointer lands.
  list(APPEND options -fno-sanitize=fuzzer-no-link,null,object-size,pointer-overflow)
endif()
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # The last two keep short loops from becoming memcpy, and pointers from being worked out twice.
  list(APPEND options -fopenmp-simd -fpeel-loops -fno-tree-loop-distribute-patterns
       -fno-tree-scev-cprop)
else()
  list(APPEND options -Wno-pass-failed)
endif()

add_library(simd_dispatch OBJECT dispatch.c)
set(objects $<TARGET_OBJECTS:simd_dispatch>)

macro(add_level level)
  add_library(simd_${level} OBJECT ${sources})
  target_compile_definitions(simd_${level} PRIVATE TS_LEVEL=${level})
  target_compile_options(simd_${level} PRIVATE ${options} ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:simd_${level}>)
endmacro()

add_level(baseline)

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR can name the host instead of the target.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TILESAN_X86_64)
if(TILESAN_FUZZ)
  target_compile_definitions(simd_dispatch PRIVATE TS_BASELINE_ONLY)
elseif(TILESAN_X86_64)
  set(avx2 -mavx2 -mfma -mf16c -mtune=haswell)
  add_level(avx2 ${avx2})
  if(TILESAN_AVX512)
    add_level(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
    target_compile_definitions(simd_dispatch PRIVATE TS_WITH_AVX512)
  endif()
endif()

set(TILESAN_SIMD_OBJECTS ${objects} PARENT_SCOPE)
