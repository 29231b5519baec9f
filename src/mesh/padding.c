#include "mesh/padding.h"

int64_t ts_padding(int64_t size, int64_t block, int64_t begin, int64_t end) {
    if (end < 0 || end > size || block < 1 || begin < TS_UNKNOWN_BEGIN)
        return -1;
    if (end == 0 || begin >= end)
        return 0;
    // At worst, the last tile is there for one element.
    int64_t wanted_of_last = begin == TS_UNKNOWN_BEGIN ? 1 : (end - begin - 1) % block + 1;
    int64_t overshoot = block - wanted_of_last, slack = size - end;
    return overshoot > slack ? overshoot - slack : 0;
}
