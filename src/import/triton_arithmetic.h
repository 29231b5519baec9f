#ifndef TILESAN_IMPORT_TRITON_ARITHMETIC_H
#define TILESAN_IMPORT_TRITON_ARITHMETIC_H

#include "ir/compose.h"

// As Triton converts it: an infinity or a NaN becomes a number.
TsReg ts_e5m2_to_bf16(TsBuilder *builder, TsReg value);

#endif
