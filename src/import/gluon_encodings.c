// What Gluon's layouts mean for us: where a buffer's lanes lie, and how many lanes a thread holds.
#include "import/gluon.h"

#include <stdlib.h>

enum { LAYOUT, SPACE }; // a memory descriptor's first parameters
enum { MOST_IN_BOX = 256, TENSOR_ROWS = 128, WARP_ROWS = 32, COLUMN_BYTES = 4, LARGEST = 1 << 16 };

typedef struct {
    TsImporter *importer;
    TsMlirAttribute layout;
    TsShape whole; // of the allocation, of which the view may be a slice
    TsTiling tiling;
} Encoding;

static TsMlirAttributes parameters_of(TsImporter *importer, const TsMlirType *type) {
    return ts_mlir_parameters(importer->arena, &importer->module, type);
}

static bool is(TsMlirAttribute attribute, const char *name) {
    return attribute.text && strcmp(attribute.text, name) == 0;
}

TsMemory ts_space_of(TsImporter *importer, const TsMlirType *memdesc) {
    TsMlirAttributes parameters = parameters_of(importer, memdesc);
    if (parameters.count <= SPACE)
        ts_malformed(importer, "has a memory descriptor with no layout or no space");
    return is(parameters.items[SPACE], "#ttng.tensor_memory") ? TS_TENSOR : TS_SHARED;
}

static int64_t small_number(TsImporter *importer, const TsMlirAttribute *attribute) {
    int64_t number = ts_parse_integer(importer, attribute);
    if (number < 0 || number > LARGEST)
        ts_malformed(importer, "has a layout with a number out of range");
    return number;
}

static int64_t field(const Encoding *encoding, const char *name, int64_t least) {
    const TsMlirAttribute *entry = ts_mlir_entry(&encoding->layout.items, name);
    int64_t number = entry ? small_number(encoding->importer, entry) : least;
    return number > least ? number : least;
}

static TsMlirAttributes list_field(const TsMlirAttribute *layout, const char *name) {
    const TsMlirAttribute *entry = ts_mlir_entry(&layout->items, name);
    return entry ? entry->items : (TsMlirAttributes){0};
}

// The axes before that one count buffers.
static int first_axis(const Encoding *encoding, size_t rank) {
    if (!rank || rank > (size_t)encoding->whole.rank)
        ts_malformed(encoding->importer, "has a layout of the wrong rank");
    return encoding->whole.rank - (int)rank;
}

static void lay_up_to(Encoding *encoding, int axis, int64_t size) {
    int64_t whole = encoding->whole.dims[axis];
    ts_lay_out(&encoding->tiling, axis, size < whole ? size : whole);
}

static void lay_all(Encoding *encoding, int axis) {
    ts_lay_out(&encoding->tiling, axis, encoding->whole.dims[axis]);
}

static int lay_swizzled(Encoding *encoding) {
    TsTiling *tiling = &encoding->tiling;
    TsMlirAttributes order = list_field(&encoding->layout, "order");
    int first = first_axis(encoding, order.count), axes[TS_MAX_REF_RANK];
    for (size_t i = 0; i < order.count; i++) {
        axes[i] =
            first + (int)(small_number(encoding->importer, &order.items[i]) % (int64_t)order.count);
        lay_all(encoding, axes[i]);
    }
    int64_t vector = field(encoding, "vec", 1), rows = field(encoding, "perPhase", 1);
    int64_t phases = field(encoding, "maxPhase", 1);
    for (int64_t row = 0; order.count > 1 && row < tiling->shape.dims[axes[1]]; row++)
        tiling->flips[axes[1]][row] =
            row / rows % phases * vector % encoding->whole.dims[axes[0]] * tiling->lane_bytes;
    return first;
}

// As boxes that TMA can move, each a swizzled row wide.
static int lay_for_tensor_cores(Encoding *encoding) {
    enum { PADDED_RUN = 8, USUAL_RANK = 2 };
    TsTiling *tiling = &encoding->tiling;
    int64_t rank = field(encoding, "rank", 0), row_bytes = field(encoding, "swizzlingByteWidth", 0);
    rank = rank ? rank : encoding->whole.rank < USUAL_RANK ? 1 : USUAL_RANK;
    int first = first_axis(encoding, (size_t)rank), last = encoding->whole.rank - 1;
    int minor = field(encoding, "transposed", 0) ? first : last;
    int64_t padding = field(encoding, "fp4Padded", 0) ? 2 : 1;
    lay_up_to(encoding, minor, padding > 1 ? PADDED_RUN : 1);
    tiling->bytes *= padding;
    lay_up_to(encoding, minor, row_bytes ? row_bytes / padding / tiling->lane_bytes : MOST_IN_BOX);
    for (int axis = last; axis >= first; axis--)
        if (axis != minor)
            lay_up_to(encoding, axis, MOST_IN_BOX);
    ts_swizzle(tiling, row_bytes);
    for (int axis = first; axis <= last; axis++)
        lay_all(encoding, axis);
    return first;
}

// Each bit of a place stands for a vector of indices, so the places along each axis tell all.
static int lay_linear(Encoding *encoding) {
    enum { MOST_BITS = 22 };
    TsTiling *tiling = &encoding->tiling;
    TsMlirAttributes bases = list_field(&encoding->layout, "offset");
    if (!bases.count || bases.count > MOST_BITS)
        ts_malformed(encoding->importer, "has a linear layout of too few or too many bases");
    size_t rank = bases.items[0].items.count;
    int first = first_axis(encoding, rank);
    int64_t vectors[MOST_BITS][TS_MAX_REF_RANK] = {{0}}, indices[TS_MAX_REF_RANK] = {0};
    for (size_t bit = 0; bit < bases.count; bit++)
        for (size_t i = 0; i < rank && i < bases.items[bit].items.count; i++)
            vectors[bit][first + (int)i] =
                small_number(encoding->importer, &bases.items[bit].items.items[i]);
    // In the order of a Gray code, one vector leads from each place to the next.
    for (uint32_t step = 1; step < 1U << bases.count; step++) {
        int moved = 0, only = first;
        for (int axis = first; axis < tiling->shape.rank; axis++) {
            indices[axis] ^= vectors[__builtin_ctz(step)][axis];
            moved += indices[axis] != 0;
            only = indices[axis] ? axis : only;
        }
        if (moved == 1 && indices[only] < tiling->shape.dims[only])
            tiling->flips[only][indices[only]] = (int64_t)(step ^ step >> 1) * tiling->lane_bytes;
    }
    tiling->bytes <<= (int)bases.count;
    return first;
}

// So far `steps` are in bytes along a row for `columns`, and in rows for `rows`. A column of all
// the rows comes before the next one.
static void interleave(TsTiling *columns, const TsTiling *rows) {
    for (int axis = 0; axis < columns->shape.rank; axis++)
        for (int64_t i = 0; i < columns->shape.dims[axis]; i++) {
            int64_t byte = columns->steps[axis][i];
            columns->steps[axis][i] =
                (byte / COLUMN_BYTES * TENSOR_ROWS + rows->steps[axis][i]) * COLUMN_BYTES +
                byte % COLUMN_BYTES;
        }
    columns->bytes =
        (columns->bytes + COLUMN_BYTES - 1) / COLUMN_BYTES * COLUMN_BYTES * TENSOR_ROWS;
}

static int lay_in_tensor_memory(Encoding *encoding) {
    TsTiling *columns = &encoding->tiling;
    TsTiling rows = ts_new_tiling(encoding->importer->arena, columns->shape, 1);
    int m = first_axis(encoding, 2), n = m + 1;
    int64_t height = field(encoding, "blockM", 1);
    if (field(encoding, "fp4Padded", 0))
        ts_raise(encoding->importer->arena->trap,
                 "reinterpreting tensor memory that is `fp4_padded` is not supported");
    columns->bytes *= field(encoding, "colStride", 1);
    lay_up_to(encoding, n, field(encoding, "blockN", 1));
    rows.laid[n] = columns->laid[n];
    if (height < TENSOR_ROWS) {
        // A block takes half of each warp's rows, and the next block the other half.
        ts_lay_out(&rows, m, WARP_ROWS / 2);
        rows.bytes = WARP_ROWS;
        ts_lay_out(&rows, m, height);
        rows.bytes = WARP_ROWS / 2;
        int next = encoding->whole.dims[m] > height ? m : n;
        ts_lay_out(&rows, next, 2 * rows.laid[next]);
    } else {
        ts_lay_out(&rows, m, TENSOR_ROWS);
    }
    columns->laid[m] = rows.laid[m];
    columns->laid[n] = rows.laid[n];
    lay_all(encoding, m);
    lay_all(encoding, n);
    interleave(columns, &rows);
    return m;
}

// Of the copy in the first warp's rows.
static int lay_scales(Encoding *encoding) {
    TsTiling *columns = &encoding->tiling;
    TsTiling rows = ts_new_tiling(encoding->importer->arena, columns->shape, 1);
    int m = first_axis(encoding, 2), k = m + 1;
    ts_lay_out(&rows, m, WARP_ROWS);
    columns->laid[m] = WARP_ROWS;
    ts_lay_out(columns, k, COLUMN_BYTES);
    lay_all(encoding, m);
    lay_all(encoding, k);
    interleave(columns, &rows);
    return m;
}

// The last parameter is such as `2x64x64` if the view is a slice.
static TsShape whole_shape(TsImporter *importer, TsMlirAttribute last, TsShape shape) {
    TS_LIST(int64_t) dims = {0};
    for (const char *at = last.kind == TS_MLIR_NUMBER ? last.text : NULL; at;
         at = strchr(at, 'x')) {
        at += *at == 'x';
        TS_PUSH(importer->arena, dims, strtoll(at, NULL, 10));
    }
    for (int axis = shape.rank; axis-- && dims.count;) {
        int64_t size = dims.items[--dims.count];
        shape.dims[axis] = size > shape.dims[axis] && size <= LARGEST ? size : shape.dims[axis];
    }
    return shape;
}

bool ts_is_swizzled(TsImporter *importer, TsMemdesc memdesc) {
    ts_space_of(importer, memdesc.type);
    Encoding encoding = {importer, .layout = parameters_of(importer, memdesc.type).items[LAYOUT]};
    return field(&encoding, "swizzlingByteWidth", 0) && !field(&encoding, "transposed", 0);
}

TsTiling ts_tiling_of(TsImporter *importer, TsMemdesc memdesc) {
    static const struct {
        const char *name;
        int (*lay)(Encoding *encoding);
    } kinds[] = {{"#ttg.swizzled_shared", lay_swizzled},
                 {"#ttg.nvmma_shared", lay_for_tensor_cores},
                 {"#ttg.shared_linear", lay_linear},
                 {"#ttng.tensor_memory_encoding", lay_in_tensor_memory},
                 {"#ttng.tensor_memory_scales_encoding", lay_scales}};
    ts_space_of(importer, memdesc.type);
    TsMlirAttributes parameters = parameters_of(importer, memdesc.type);
    Encoding encoding = {
        importer, parameters.items[LAYOUT],
        whole_shape(importer, parameters.items[parameters.count - 1], memdesc.shape),
        ts_new_tiling(importer->arena, memdesc.shape, ts_scalars[memdesc.scalar].bytes)};
    for (size_t i = 0; i < TS_COUNT(kinds); i++) {
        if (!is(encoding.layout, kinds[i].name))
            continue;
        for (int axis = kinds[i].lay(&encoding); axis--;)
            lay_all(&encoding, axis);
        return encoding.tiling;
    }
    ts_raise(importer->arena->trap, "reinterpreting the layout `%s` is not supported",
             encoding.layout.text ? encoding.layout.text : "?");
}

TsVectors ts_widest_vectors(TsImporter *importer, const TsMlirType *pointers) {
    TsMlirAttributes parameters = parameters_of(importer, pointers);
    if (!parameters.count || is(parameters.items[LAYOUT], "#gluon.coalesced_encoding"))
        return (TsVectors){0};
    TsMlirAttributes order = list_field(&parameters.items[LAYOUT], "order");
    TsMlirAttributes sizes = list_field(&parameters.items[LAYOUT], "sizePerThread");
    size_t axis = order.count ? (size_t)small_number(importer, order.items) : 0;
    int64_t lanes = axis < sizes.count ? small_number(importer, &sizes.items[axis]) : 1;
    lanes = lanes < 1 ? 1 : lanes < TS_WIDEST_VECTOR ? lanes : TS_WIDEST_VECTOR;
    return (TsVectors){.axis = (uint8_t)axis, .lanes = (uint8_t)(lanes & -lanes)};
}
