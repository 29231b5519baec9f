// Whether a kernel's allocations fit on the chip. The compiler lets one take the place of another
// that is dead, and adds padding and scratch of its own, so what is counted here is a lower bound.
#include "import/gluon.h"

// Past this many, adding up what is alive with each would take long, so only the first are tried.
enum { MOST_TRIED = 4096 };

static TsFlaw needs_at(const TsGluon *gluon, const TsAllocation *newest) {
    TsFlaw flaw = {TS_NO_ROOM, .place = newest->area->declaration};
    for (size_t i = 0; i < gluon->allocations.count; i++) {
        const TsAllocation *each = gluon->allocations.items[i];
        if (each->area->memory != newest->area->memory || each->birth > newest->birth ||
            each->last_use < newest->birth)
            continue;
        flaw.needed += each->bytes;
        if (each->bytes > flaw.share) {
            flaw.share = each->bytes;
            flaw.area = each->area;
        }
    }
    return flaw;
}

static void check(TsImporter *importer, TsMemory memory, int64_t allowed) {
    const TsGluon *gluon = importer->gluon;
    TsFlaw worst = {0};
    for (size_t i = 0; i < gluon->allocations.count && i < MOST_TRIED; i++) {
        if (gluon->allocations.items[i]->area->memory != memory)
            continue;
        TsFlaw flaw = needs_at(gluon, gluon->allocations.items[i]);
        worst = flaw.needed > worst.needed ? flaw : worst;
    }
    worst.allowed = allowed;
    if (worst.area && worst.needed > allowed) {
        worst.place = worst.area->declaration;
        TS_PUSH(importer->arena, importer->builder->kernel->chip->flaws, worst);
    }
}

void ts_check_room(TsImporter *importer) {
    check(importer, TS_SHARED, TS_SHARED_BYTES);
    check(importer, TS_TENSOR, TS_TENSOR_BYTES);
}
