#ifndef TILESAN_API_READS_H
#define TILESAN_API_READS_H

#include "memory/poison.h"
#include "tilesan_reads.h"

// The count is -1 if the tensor is invalid.
TsUnwritten ts_unwritten_in(const tilesan_floats *tensor);

#endif
