#include "device/libdevice.h"

const TsLibdeviceFunction *ts_libdevice_find(const char *symbol) {
    (void)symbol;
    return NULL;
}
