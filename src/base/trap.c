#include "base/trap.h"

#include <stdarg.h>
#include <stdio.h>

void ts_raise(TsTrap *trap, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(trap->message, sizeof trap->message, format, values);
    va_end(values);
    longjmp(trap->jump, 1);
}
