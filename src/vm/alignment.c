#include "vm/task.h"

void ts_check_promise(TsTask *task, TsStep step) {
    (void)task;
    (void)step;
}

bool ts_check_alignment(TsTask *task, TsStep step) {
    (void)task;
    (void)step;
    return true;
}

void ts_settle_promises(TsTask *task) {
    (void)task;
}
