#include "device/ptx.h"
#include "trapped.h"

#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static const TsPtxContext context = {
    .program = {3, 2, 1}, .grid = {50, 4, 2}, .clock = 0x500000007};

// NULL if it is refused.
static const TsPtx *try_compile(Trapped *compiler, const TsPtxSource *source) {
    if (setjmp(compiler->trap.jump))
        return NULL;
    return ts_ptx_compile(&compiler->arena, source);
}

static void run(Trapped *compiler, const TsPtxSource *source, const void *const *operands,
                void *const *results, size_t lanes) {
    const TsPtx *ptx = try_compile(compiler, source);
    if (!ptx)
        fail_msg("%s: %s", source->text, compiler->trap.message);
    ts_ptx_run(ptx, &context, operands, results, lanes);
}

static void expect_refusal(Trapped *compiler, const TsPtxSource *source, const char *reason) {
    if (try_compile(compiler, source))
        fail_msg("%.80s was accepted", source->text);
    if (!strstr(compiler->trap.message, reason))
        fail_msg("%.80s: %s", source->text, compiler->trap.message);
}

// One i64 lane for each constraint, which the register then cuts to its own width.
static TsPtxSource on_words(const char *text, const char *constraints) {
    static const TsScalar words[] = {TS_I64, TS_I64, TS_I64, TS_I64};
    int inputs = 0;
    for (const char *at = constraints; *at; at++)
        inputs += *at == ',';
    return (TsPtxSource){text, constraints, 1, inputs, 1, words, words, false};
}

typedef struct {
    const char *text, *constraints;
    uint64_t inputs[4], expected;
} Case;

static void check(Trapped *compiler, const Case *cases, size_t count) {
    for (const Case *one = cases; one < cases + count; one++) {
        TsPtxSource source = on_words(one->text, one->constraints);
        const void *operands[] = {one->inputs, one->inputs + 1, one->inputs + 2, one->inputs + 3};
        uint64_t result = 0;
        run(compiler, &source, operands, (void *[]){&result}, 1);
        if (result != one->expected)
            fail_msg("%s gave 0x%llx", one->text, (unsigned long long)result);
    }
}

// An instruction that writes $0 and reads the other operands in order.
#define UNARY(opcode, to, from) opcode " $0, $1;", "=" #to "," #from
#define BINARY(opcode, to, from) opcode " $0, $1, $2;", "=" #to "," #from "," #from
#define TERNARY(opcode, class) \
    opcode " $0, $1, $2, $3;", "=" #class "," #class "," #class "," #class

static void integers(void **state) {
    static const Case cases[] = {
        {BINARY("add.s32", r, r), {0x7fffffff, 1}, 0x80000000},
        {BINARY("add.sat.s32", r, r), {0x7fffffff, 1}, 0x7fffffff},
        {BINARY("add.u16x2", r, r), {0x0001ffff, 0x00010001}, 0x00020000},
        {BINARY("mul.hi.u64", l, l), {UINT64_MAX, UINT64_MAX}, UINT64_MAX - 1},
        {BINARY("mul.hi.s32", r, r), {0xffffffff, 2}, 0xffffffff},
        {BINARY("mul.wide.s16", r, h), {0xffff, 3}, 0xfffffffd},
        {TERNARY("mad.hi.sat.s32", r), {0x40000000, 8, 0x7fffffff}, 0x7fffffff},
        {BINARY("mul24.hi.u32", r, r), {0xff800000, 0x400}, 0x20000},
        {BINARY("div.s32", r, r), {0xfffffff9, 2}, 0xfffffffd},
        {BINARY("div.s64", l, l), {0x8000000000000000, UINT64_MAX}, 0x8000000000000000},
        {BINARY("div.u32", r, r), {7, 0}, 0xffffffff},
        {BINARY("rem.s32", r, r), {0xfffffff9, 2}, 0xffffffff},
        {UNARY("abs.s16", h, h), {0xfffe}, 2},
        {BINARY("min.u32", r, r), {0xffffffff, 1}, 1},
        {BINARY("min.relu.s16x2", r, r), {0xffff0005, 0x00010003}, 3},
        {TERNARY("dp4a.u32.s32", r), {0xff010203, 0xff010101, 1000}, 751},
        {TERNARY("dp2a.hi.s32.u32", r), {0xffff0002, 0x03ff0000, 0}, 507},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void bits(void **state) {
    static const Case cases[] = {
        {"lop3.b32 $0, $1, $2, $3, (0xf0 & 0xcc) | 0xaa;", "=r,r,r,r", {0xc, 0xa, 1}, 9},
        {TERNARY("prmt.b32", r), {0x33221180, 0x77665544, 0x7810}, 0x77ff1180},
        {TERNARY("prmt.b32.b4e", r), {0x33221100, 0x77665544, 1}, 0x66770011},
        {BINARY("shl.b32", r, r), {1, 32}, 0},
        {BINARY("shr.s32", r, r), {0x80000000, 99}, 0xffffffff},
        {"shr.b64 $0, $1, 64;", "=l,l", {UINT64_MAX}, 0},
        {TERNARY("shf.l.wrap.b32", r), {0xf0000000, 1, 36}, 0x1f},
        {TERNARY("shf.r.clamp.b32", r), {1, 2, 36}, 2},
        {TERNARY("bfe.s32", r), {0x0e0, 4, 4}, 0xfffffffe},
        {TERNARY("bfe.u32", r), {0xf0000000, 30, 8}, 3},
        {TERNARY("bfe.s32", r), {0xffffffff, 4, 0}, 0},
        {"bfi.b32 $0, $1, $2, 28, 8;", "=r,r,r", {0xab, 0x11111111}, 0xb1111111},
        {BINARY("bmsk.clamp.b32", r, r), {4, 99}, 0xfffffff0},
        {BINARY("szext.wrap.s32", r, r), {0x80, 40}, 0xffffff80},
        {UNARY("popc.b64", r, l), {UINT64_MAX}, 64},
        {UNARY("clz.b32", r, r), {0}, 32},
        {UNARY("brev.b32", r, r), {3}, 0xc0000000},
        {UNARY("bfind.s32", r, r), {0xffffffff}, 0xffffffff},
        {UNARY("bfind.shiftamt.u32", r, r), {4}, 29},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void floats(void **state) {
    static const Case cases[] = {
        {BINARY("add.rp.f32", f, f), {0x3f800000, 1}, 0x3f800001},
        {BINARY("add.rp.ftz.f32", f, f), {0x3f800000, 1}, 0x3f800000},
        {BINARY("mul.sat.f32", f, f), {0x7f800000, 0}, 0},
        {BINARY("sub.f16x2", r, r), {0x40003c00, 0x3c004000}, 0x3c00bc00},
        {BINARY("add.f32x2", l, l), {0x3f80000040000000, 0x3f80000040000000}, 0x4000000040800000},
        // 1.0625^2 is a tie in bf16, which the least subnormal breaks.
        {TERNARY("fma.rn.bf16", h), {0x3f88, 0x3f88, 1}, 0x3f91},
        {TERNARY("fma.rn.relu.f16", h), {0xbc00, 0x3c00, 0}, 0},
        {BINARY("div.rp.f64", d, d), {0x3ff0000000000000, 0x4008000000000000}, 0x3fd5555555555556},
        {BINARY("div.approx.f32", f, f), {0x7f000000, 0x7f000000}, 0},
        {BINARY("div.full.f32", f, f), {0x7f000000, 0x7f000000}, 0x3f800000},
        {UNARY("ex2.approx.f32", f, f), {0xc3000000}, 0x00200000},
        {UNARY("ex2.approx.ftz.f32", f, f), {0xc3000000}, 0},
        {UNARY("rcp.approx.ftz.f64", d, d), {0x4008000000000000}, 0x3fd5555500000000},
        {UNARY("tanh.approx.bf16x2", r, r), {0xff807f80}, 0xbf803f80},
        {BINARY("min.f32", f, f), {0, 0x80000000}, 0x80000000},
        {BINARY("max.f32", f, f), {0x7fc00000, 0xbf800000}, 0xbf800000},
        {BINARY("max.NaN.f32", f, f), {0x7fc00000, 0xbf800000}, 0x7fffffff},
        {BINARY("max.NaN.xorsign.abs.f32", r, r), {0x40000000, 0xbf800000}, 0xc0000000},
        {BINARY("copysign.f32", f, f), {0xbf800000, 0x40000000}, 0xc0000000},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void comparisons(void **state) {
    static const Case cases[] = {
        {BINARY("setp.lt.s32", b, r), {0xffffffff, 0}, 1},
        {BINARY("setp.lo.u32", b, r), {0xffffffff, 0}, 0},
        {BINARY("setp.ne.f32", b, f), {0x7fc00000, 0}, 0},
        {BINARY("setp.neu.f32", b, f), {0x7fc00000, 0}, 1},
        {"setp.eq.and.b32 _|$0, $1, 5, !$2;", "=b,r,b", {4, 0}, 1},
        {"setp.lt.f16x2 _|$0, $1, $2;", "=b,r,r", {0x3c004000, 0x40003c00}, 1},
        {BINARY("set.gt.f32.s32", f, r), {1, 0}, 0x3f800000},
        {BINARY("set.lt.u32.f16x2", r, r), {0x3c004000, 0x40003c00}, 0xffff0000},
        {"selp.f32 $0, 1.5, -25e-1, $1;", "=f,b", {0}, 0xc0200000},
        {TERNARY("slct.b32.f32", r), {1, 2, 0x80000000}, 1},
        {UNARY("testp.normal.f32", b, f), {0x80000000}, 1},
        {UNARY("testp.subnormal.f64", b, d), {1}, 1},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void conversions(void **state) {
    static const Case cases[] = {
        {UNARY("cvt.s8.s32", r, r), {0x180}, 0xffffff80},
        {UNARY("cvt.sat.u8.s32", r, r), {0x180}, 0xff},
        {UNARY("cvt.rni.s16.f32", h, f), {0x47800000}, 0x7fff},
        {UNARY("cvt.rzi.s32.f64", r, d), {0x7ff8000000000000}, 0x80000000},
        {UNARY("cvt.rmi.f32.f32", f, f), {0xbe800000}, 0xbf800000},
        {UNARY("cvt.rz.f16.u32", h, r), {70000}, 0x7bff},
        {UNARY("cvt.rn.f16.f32", h, f), {0x47800000}, 0x7c00},
        {UNARY("cvt.rn.satfinite.f16.f32", h, f), {0x47800000}, 0x7bff},
        {UNARY("cvt.f32.bf16", f, h), {0xffc1}, 0xffc10000},
        {UNARY("cvt.rna.tf32.f32", r, f), {0x3f801000}, 0x3f802000},
        {UNARY("cvt.rn.tf32.f32", r, f), {0x3f801000}, 0x3f800000},
        {BINARY("cvt.rn.relu.bf16x2.f32", r, f), {0x3f800000, 0xbf800000}, 0x3f800000},
        {BINARY("cvt.rn.satfinite.e4m3x2.f32", h, f), {0x7f800000, 0xbf800000}, 0x7eb8},
        {UNARY("cvt.rn.satfinite.e5m2x2.f16x2", h, r), {0x7c003c80}, 0x7b3c},
        {UNARY("cvt.rn.f16x2.e4m3x2", r, h), {0x7f38}, 0x7fff3c00},
        {BINARY("cvt.rn.satfinite.e2m1x2.f32", h, f), {0x40a00000, 0xbf400000}, 0x6a},
        {UNARY("cvt.rn.f16x2.e2m1x2", r, h), {0x97}, 0xb8004600},
        {BINARY("cvt.rp.satfinite.ue8m0x2.f32", h, f), {0x7f7fffff, 0x3f800001}, 0xfe80},
        {UNARY("cvt.rn.bf16x2.ue8m0x2", r, h), {0x7f00}, 0x3f800040},
        {TERNARY("cvt.pack.sat.s4.s32.b32", r), {100, 0xfffffffe, 0xabcdef01}, 0xcdef017e},
        {BINARY("cvt.pack.sat.u16.s32", r, r), {0x10000, 0xffffffff}, 0xffff0000},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void syntax(void **state) {
    static const Case cases[] = {
        {"/* a */ mov.b32 ${0}, ${1:r}; // b", "=r, r", {5}, 5},
        {"mov.b32 %0, %1;", "=&r,r", {5}, 5},
        {"add.u32 $0, $0, $2;", "=r,0,r", {5, 6}, 11},
        {"add.s64 $0, $1, $2;", "=l,l,n", {5, 6}, 11},
        {"mov.u32 $0, 0b11 + 010 * 2U - (1 << 2);", "=r", {0}, 15},
        {"mov.f64 $0, 0f3F800000;", "=d", {0}, 0x3ff0000000000000},
        {"mov.f32 $0, -0d3FF0000000000000;", "=f", {0}, 0xbf800000},
        {"{.reg.b32 a; mov.b32 a, 1; {.reg .b32 a; mov.b32 a, 2;} mov.b32 $0, a;}", "=r", {0}, 1},
        {".reg .b8 b<4>; mov.b32 {b0, b1, _, b3}, $1; mov.b32 $0, {b3, 0, b1, b0};",
         "=r,r",
         {0x44332211},
         0x11220044},
        {"mov.b32 $0, 1; @$1 add.u32 $0, $0, 2; @!$1 add.u32 $0, $0, 4;", "=r,b", {0}, 5},
        {"griddepcontrol.wait; // dummy $0", "=r", {0}, 0},
        {"nanosleep.u32 $1; fence.proxy.async.shared::cta; prefetch.global.L2 [$2+8];",
         "=r,r,l",
         {1, 2},
         0},
        {"mad.lo.u32 $0, %ctaid.y, %nctaid.x, %ctaid.x;", "=r", {0}, 103},
        {"mov.u32 $0, %smid;", "=r", {0}, 303 % 132},
        {"mov.u64 $0, %globaltimer;", "=l", {0}, 0x500000007},
    };
    check(*state, cases, TS_COUNT(cases));
}

static void narrow_lanes_share_registers_and_the_last_pack_may_be_short(void **state) {
    TsPtxSource source = {
        .text = "prmt.b32 $0, $6, 0, 0x4140; prmt.b32 $1, $6, 0, 0x4342;"
                "mov.b32 $2, $10; mov.b32 $3, $9; mov.b32 $4, $8; mov.b32 $5, $7;",
        .constraints = "=r,=r,=r,=r,=r,=r,r,r,r,r,r,~{memory}",
        .pack = 4,
        .operand_count = 2,
        .result_count = 2,
        .operands = (TsScalar[]){TS_I8, TS_I32},
        .results = (TsScalar[]){TS_I16, TS_I32},
    };
    uint8_t bytes[] = {1, 2, 3, 0xf4, 5};
    uint32_t words[] = {10, 20, 30, 40, 50}, reversed[6] = {[5] = 99};
    uint16_t widened[6] = {[5] = 99};
    run(*state, &source, (const void *[]){bytes, words}, (void *[]){widened, reversed}, 5);
    assert_memory_equal(widened, ((uint16_t[]){1, 2, 3, 0xf4, 5, 99}), sizeof widened);
    assert_memory_equal(reversed, ((uint32_t[]){40, 30, 20, 10, 0, 99}), sizeof reversed);
}

static void nothing_carries_over_from_lane_to_lane(void **state) {
    TsPtxSource source = on_words("add.u64 $0, $0, $1;", "=l,l");
    uint64_t inputs[] = {5, 6}, results[2];
    run(*state, &source, (const void *[]){inputs}, (void *[]){results}, 2);
    assert_memory_equal(results, inputs, sizeof inputs);
}

static void refuses_what_it_cannot_run(void **state) {
    static const struct {
        const char *text, *constraints, *reason;
    } cases[] = {
        {"ld.global.u32 $0, [$1];", "=r,l", "PTX instruction `ld.global.u32` is not supported"},
        {"shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "=r,r", "`shfl.sync.bfly.b32` is not"},
        {"bar.red.popc.u32 $0, 0, $1;", "=r,b", "`bar.red.popc.u32` is not"},
        {"add.cc.u32 $0, $1, $1;", "=r,r", "`add.cc.u32` is not"},
        {"add.rn.rz.f32 $0, $1, $1;", "=r,r", "`add.rn.rz.f32` is not"},
        {"mul.u32 $0, $1, $1;", "=r,r", "`mul.u32` is not"},
        {"cvt.f16.f32 $0, $1;", "=h,r", "`cvt.f16.f32` is not"},
        {"cvt.rs.f16x2.f32 $0, $1, $1, $1;", "=r,r", "`cvt.rs.f16x2.f32` is not"},
        {"again: bra again;", "=r", "label `again:` is not"},
        {".shared .b32 x;", "=r", "directive `.shared` is not"},
        {".reg .b128 x;", "=r", "type `.b128` is not"},
        {"mov.u32 $0, %tid.x;", "=r", "register `%tid.x` is not supported"},
        {"{.reg .b32 a<2>;} mov.b32 $0, a1;", "=r", "`a1` is not declared"},
        {".reg .b32 a<2>; mov.b32 $0, a2;", "=r", "`a2` is not declared"},
        {".reg .b32 a<999999999>;", "=r", "more than 2048 registers"},
        {"mov.b32 $0, $1;", "=r", "`$1` has no constraint"},
        {"mov.b32 $0, $1;", "=r,h", "needs a 32-bit register, but `$1` is 16-bit"},
        {"mov.b32 %smid, 1;", "=r", "writes to a constant"},
        {"add.f32 $0, $0, 1;", "=r", "constant of the wrong type"},
        {"add.f32 $0, $0;", "=r", "only with 3 operands"},
        {"mov.b32 $0, {1, 2, 3};", "=r", "vector of 3"},
        {"mov.u64 $0, 99999999999999999999;", "=l", "expected a number"},
        {"mov.b32 $0, 1", "=r", "expected `;`, but the text ends"},
        {"}", "=r", "expected an instruction, found `}`"},
        {"/*", "=r", "comment is not closed"},
        {"", "=q", "constraint `=q` is not"},
        {"", "=r,7", "constraint `7` is not"},
        {"", "=r,=r", "1 outputs and then 1 inputs"},
        {"", "", "1 outputs and then 0 inputs"},
    };
    for (size_t i = 0; i < TS_COUNT(cases); i++) {
        TsPtxSource source = on_words(cases[i].text, cases[i].constraints);
        expect_refusal(*state, &source, cases[i].reason);
    }
}

static void refuses_what_is_too_large(void **state) {
    static char text[100000];
    TsPtxSource source = on_words(text, "=r");
    memset(text, '{', 1000);
    expect_refusal(*state, &source, "nested too deeply");
    memset(text, 'a', 1000);
    expect_refusal(*state, &source, "is too long");
    memset(text + snprintf(text, sizeof text, "mov.b32 $0, "), '(', 1000);
    expect_refusal(*state, &source, "nested too deeply");
    memset(text, ';', sizeof text - 1);
    expect_refusal(*state, &source, "more than 65536 bytes");
    source.pack = INT32_MAX;
    expect_refusal(*state, &source, "more than 2048 operands");
    source.pack = 0;
    expect_refusal(*state, &source, "pack=0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers),
        cmocka_unit_test(bits),
        cmocka_unit_test(floats),
        cmocka_unit_test(comparisons),
        cmocka_unit_test(conversions),
        cmocka_unit_test(syntax),
        cmocka_unit_test(narrow_lanes_share_registers_and_the_last_pack_may_be_short),
        cmocka_unit_test(nothing_carries_over_from_lane_to_lane),
        cmocka_unit_test(refuses_what_it_cannot_run),
        cmocka_unit_test(refuses_what_is_too_large),
    };
    return cmocka_run_group_tests(tests, open_trapped, close_trapped);
}
