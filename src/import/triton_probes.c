// The debugger's probes, which our capture writes as calls with attributes of their own.
#include "import/importer.h"
#include "ir/probes.h"

bool ts_import_probe(TsImporter *importer, const TsMlirOp *op) {
    if (strcmp(op->name, "tt.call") != 0 || !ts_mlir_attribute(op, "tilesan.slot"))
        return false;
    // With probes, a combining function runs a lane at a time, and adds up in another order.
    if (importer->combiner_depth && !ts_integer_attribute_or(importer, op, "tilesan.insists", 0))
        return true;
    TsValue value = ts_operands(importer, op, 0, op->operands.count);
    TsPath ref = {0};
    if (value.count == 1 && importer->builder->kernel->chip &&
        strcmp(op->operands.items[0].value->type->name, "!ttg.memdesc") == 0)
        ref.handle = value.regs[0];
    ts_emit_probe(importer->builder, ts_integer_attribute(importer, op, "tilesan.slot"),
                  ts_integer_attribute(importer, op, "tilesan.tag"), value.regs, value.count, ref);
    return true;
}
