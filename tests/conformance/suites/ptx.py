"""Common idioms in tl.inline_asm_elementwise.

Which lanes share a pack depends on the layout, so no packed case moves data between lanes.
"""

import numpy as np

from expressions import lanewise
from formats import BF16, E4M3, E5M2, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64
from inputs import conversion_sources, operands, whole_numbers


def _constraints(fmt, pack):
    if fmt.width == 64:
        return ["d" if fmt.is_float else "l"] * pack
    if fmt.width * pack == 16:
        return ["h"]
    return ["f" if fmt == F32 else "r"] * (fmt.width * pack // 32)


class _Snippets:
    """Snippets that take the same operands."""

    def __init__(self, inputs):
        self._inputs = inputs
        signature = "_".join(values.format.name for values in inputs.values())
        self.table = lanewise(f"ptx/{{}}/{signature}", inputs)

    def add(self, label, text, results, tolerance="exact", pack=1, **details):
        constraints = [f"={kind}" for fmt in results for kind in _constraints(fmt, pack)]
        for values in self._inputs.values():
            constraints += _constraints(values.format, pack)
        dtypes = "".join(f"tl.{fmt.triton_name}, " for fmt in results)
        call = (
            f"tl.inline_asm_elementwise({text!r}, {','.join(constraints)!r}, "
            f"[{', '.join(self._inputs)}], dtype=({dtypes}), is_pure=True, pack={pack})"
        )
        for index, fmt in enumerate(results):
            suffix = f"/result{index}" if len(results) > 1 else ""
            self.table.add(label + suffix, f"{call}[{index}]", fmt, tolerance, **details)
        return self.table

    def instructions(self, opcodes, result, tolerance="exact", pack=1, **details):
        """Single instructions that take one register for each operand, in order."""
        registers = ", ".join(f"${index}" for index in range(len(self._inputs) + 1))
        for opcode in opcodes.split():
            self.add(opcode, f"{opcode} {registers};", [result], tolerance, pack, **details)
        return self.table


def _on(*formats):
    return _Snippets(operands(*formats))


def _each(pattern, choices):
    return " ".join(pattern.format(choice) for choice in choices.split())


def _fp32():
    unary, x = _on(F32), operands(F32)["x"].numbers
    for function in ("ex2", "rcp", "rsqrt", "sqrt"):
        unary.instructions(_each(function + ".{}.f32", "approx approx.ftz"), F32, "approximate")
    unary.instructions("lg2.approx.f32 lg2.approx.ftz.f32", F32, "fast_log")
    unary.instructions("tanh.approx.f32", F32, "fast_tanh")
    # The error is unbounded further out.
    unary.instructions("sin.approx.f32 cos.approx.f32", F32, "fast_trig", lanes=np.abs(x) <= np.pi)
    unary.add("mul_hex_constant", "mul.f32 $0, $1, 0f3FB8AA3B;", [F32])
    yield unary.instructions("abs.f32 neg.f32 abs.ftz.f32 rcp.rn.f32 sqrt.rn.f32", F32)

    binary = _on(F32, F32)
    for operation in ("add", "sub", "mul", "div"):
        binary.instructions(_each(operation + ".{}.f32", "rn rz rm rp rn.ftz"), F32)
    for operation in ("min", "max"):
        modifiers = "f32 ftz.f32 NaN.f32 xorsign.abs.f32 NaN.xorsign.abs.f32"
        binary.instructions(_each(operation + ".{}", modifiers), F32)
    binary.instructions("add.sat.f32 copysign.f32", F32)
    binary.instructions("div.full.f32 div.approx.ftz.f32", F32, "approximate")
    for test in ("eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "geu", "num", "nan"):
        text = f"{{ .reg .pred p; setp.{test}.f32 p, $1, $2; selp.s32 $0, 1, 0, p; }}"
        binary.add(f"setp.{test}.f32", text, [I32])
    binary.add(
        "sum_and_difference",
        "{ .reg .f32 t; add.f32 t, $2, $3; sub.f32 $1, $2, $3; mov.f32 $0, t; }",
        [F32, F32],
    )
    yield binary.instructions("cvt.rn.f16x2.f32 cvt.rn.bf16x2.f32", U32)
    yield _on(F32, F32, F32).instructions(_each("fma.{}.f32", "rn rz rm rp rn.ftz rn.sat"), F32)


def _underflow():
    """Products and quotients on both sides of the least normal number."""
    steps = np.arange(512)
    least_normal, one = F32.from_numbers([2.0**-126, 1]).bits
    x, y = F32.from_bits(least_normal + steps // 32), F32.from_bits(one - 24 + steps % 32)
    snippets = _Snippets({"x": x, "y": y})
    for opcode in _each("{}.ftz.f32", "mul.rn mul.rp div.rn div.rp").split():
        snippets.add(f"{opcode}/underflow", f"{opcode} $0, $1, $2;", [F32])
    return snippets.table


def _fp64():
    yield _on(F64).instructions("abs.f64 neg.f64 rcp.rn.f64 sqrt.rn.f64 cvt.rni.f64.f64", F64)
    yield _on(F64, F64).instructions(_each("{}.f64", "add.rz mul.rp div.rn min max"), F64)
    yield _on(F64, F64, F64).instructions("fma.rn.f64 fma.rm.f64", F64)


def _conversions():
    wide = _Snippets({"x": conversion_sources(F32)})
    wide.instructions("cvt.rni.f32.f32 cvt.rzi.f32.f32 cvt.rmi.f32.f32 cvt.rpi.f32.f32", F32)
    wide.instructions("cvt.sat.f32.f32", F32)
    for rounding in ("rna", "rn", "rz"):
        text = f"{{ .reg .b32 t; cvt.{rounding}.tf32.f32 t, $1; mov.b32 $0, t; }}"
        wide.add(f"cvt.{rounding}.tf32.f32", text, [F32])
    wide.instructions(_each("cvt.{}.s32.f32", "rni rzi rmi rpi"), I32)
    wide.instructions("cvt.rni.u32.f32 cvt.rni.sat.s8.f32 cvt.rni.sat.u8.f32", I32)
    for fmt, name in ((F16, "f16"), (BF16, "bf16")):
        wide.instructions(_each(f"cvt.{{}}.{name}.f32", "rn rz rn.relu rn.satfinite"), fmt)
        wide.add(f"cvt.rn.{name}x2.f32", f"cvt.rn.{name}x2.f32 $0, $2, $1;", [fmt], pack=2)
        yield _Snippets({"x": conversion_sources(fmt)}).instructions(f"cvt.f32.{name}", F32)
    for fmt, name in ((E4M3, "e4m3x2"), (E5M2, "e5m2x2")):
        for opcode in (f"cvt.rn.satfinite.{name}.f32", f"cvt.rn.satfinite.relu.{name}.f32"):
            wide.add(opcode, f"{opcode} $0, $2, $1;", [fmt], pack=2)
        halves = _Snippets({"x": conversion_sources(F16)})
        yield halves.instructions(f"cvt.rn.satfinite.{name}.f16x2", fmt, pack=2)
        yield _on(fmt).instructions(f"cvt.rn.f16x2.{name}", F16, pack=2)
    yield wide.table
    integers = _Snippets({"x": conversion_sources(I32)})
    integers.instructions("cvt.rn.f32.s32 cvt.rz.f32.s32 cvt.rn.f32.u32", F32)
    integers.instructions("cvt.sat.s8.s32 cvt.sat.u8.s32 cvt.s32.s8", I32)
    yield integers.instructions("cvt.s64.s32 cvt.u64.u32", I64)


def _halves(fmt, name):
    unary, binary, ternary = _on(fmt), _on(fmt, fmt), _on(fmt, fmt, fmt)
    exp2 = "ex2.approx.ftz" if fmt == BF16 else "ex2.approx"
    for pack, suffix in ((1, name), (2, name + "x2")):
        pattern = "{}." + suffix
        unary.instructions(_each(pattern, "abs neg"), fmt, pack=pack)
        unary.instructions(_each(pattern, f"tanh.approx {exp2}"), fmt, "approximate", pack)
        opcodes = "add.rn sub.rn mul.rn min max min.NaN max.NaN min.xorsign.abs"
        binary.instructions(_each(pattern, opcodes), fmt, pack=pack)
        ternary.instructions(_each(pattern, "fma.rn fma.rn.relu"), fmt, pack=pack)
    return unary.table, binary.table, ternary.table


def _integers():
    unary = _on(I32)
    unary.instructions("popc.b32 clz.b32 brev.b32 bfind.u32 bfind.s32 bfind.shiftamt.u32", I32)
    unary.add("unpack_halves", "mov.b32 {$0, $1}, $2;", [U16, U16])
    unary.add("lop3_constants", "lop3.b32 $0, $1, 0x000f000f, 0x64006400, 0xea;", [I32])
    for register in ("ctaid.x", "nctaid.x", "ctaid.y", "nctaid.z"):
        text = f"{{ .reg .b32 t; mov.u32 t, %{register}; add.s32 $0, $1, t; }}"
        unary.add(register, text, [I32])
    yield unary.instructions("not.b32 cnot.b32 abs.s32 neg.s32 mov.b32", I32)
    wide = _on(U64)
    wide.instructions("popc.b64 clz.b64", I32)
    wide.add("unpack_words", "mov.b64 {$0, $1}, $2;", [U32, U32])
    yield wide.instructions("brev.b64 not.b64", U64)

    binary = _on(I32, I32)
    binary.instructions("add.s32 sub.s32 add.sat.s32 mul.lo.s32 mul.hi.s32 mul.hi.u32", I32)
    binary.instructions("min.s32 max.s32 min.u32 max.u32 and.b32 or.b32 xor.b32", I32)
    binary.instructions("shl.b32 shr.u32 shr.s32 mul24.lo.s32", I32)  # PTX clamps long shifts
    binary.add("pack_words", "mov.b64 $0, {$1, $2};", [U64])
    for test in ("lt.s32", "lt.u32", "ge.s32", "eq.b32"):
        text = f"{{ .reg .pred p; setp.{test} p, $1, $2; selp.b32 $0, $1, 7, p; }}"
        binary.add(f"setp.{test}", text, [I32])
    text = "{ .reg .pred p; setp.gt.s32 p, $1, $2; @p sub.s32 $0, $1, $2; @!p mov.b32 $0, -1; }"
    binary.add("predicated", text, [I32])
    yield binary.instructions("mul.wide.s32 mul.wide.u32", I64)
    yield _on(I64, I64).instructions("add.s64 mul.lo.s64 min.s64 xor.b64", I64)
    # Beside mul.lo.s64 of the same operands, the GPU gets both wrong.
    yield _on(U64, U64).instructions("mul.hi.u64", U64)
    yield _on(I16, I16).instructions("add.s16 mul.lo.s16 max.s16 min.u16", I16)

    ternary = _on(I32, I32, I32)
    for table in (0x80, 0x96, 0xCA, 0xE8, 0xEA, 0x1B):
        ternary.add(f"lop3.{table:#x}", f"lop3.b32 $0, $1, $2, $3, {table:#x};", [I32])
    ternary.instructions("prmt.b32 " + _each("prmt.b32.{}", "f4e b4e rc8 ecl ecr rc16"), I32)
    ternary.instructions(_each("shf.{}.b32", "l.wrap r.wrap l.clamp r.clamp"), I32)
    ternary.instructions(_each("dp4a.{}", "s32.s32 u32.u32 s32.u32 u32.s32"), I32)
    ternary.instructions("dp2a.lo.s32.s32 dp2a.hi.u32.u32", I32)
    yield ternary.instructions("mad.lo.s32 mad.hi.u32 sad.s32 sad.u32", I32)

    field = {name: whole_numbers(U32, name, 2048, 0, 40) for name in ("start", "length")}
    words = operands(U32, U32)
    yield _Snippets({"x": words["x"]} | field).instructions("bfe.u32 bfe.s32", U32)
    yield _Snippets(words | field).instructions("bfi.b32", U32)


def _packs_of_four():
    nibbles = (
        "{ .reg .b32 t; shr.u32 t, $2, 4; and.b32 $0, $2, 0x0f0f0f0f; and.b32 $1, t, 0x0f0f0f0f; }"
    )
    yield _on(U8).add("split_nibbles", nibbles, [U8, U8], pack=4)
    widen = "{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, $4; "
    widen += "".join(f"cvt.rn.f32.s8 ${lane}, b{lane}; " for lane in range(4)) + "}"
    yield _on(I8).add("widen_bytes", widen, [F32], pack=4)
    narrow = (
        "{ .reg .b16 lo, hi; cvt.rn.satfinite.e4m3x2.f32 lo, $2, $1; "
        "cvt.rn.satfinite.e4m3x2.f32 hi, $4, $3; mov.b32 $0, {lo, hi}; }"
    )
    yield _on(F32).add("narrow_to_e4m3", narrow, [E4M3], pack=4)
    yield _on(F16, F16).add(
        "two_adds", "add.f16x2 $0, $2, $4; add.f16x2 $1, $3, $5;", [F16], pack=4
    )


def launches():
    yield from _fp32()
    yield _underflow()
    yield from _fp64()
    yield from _conversions()
    yield from _halves(F16, "f16")
    yield from _halves(BF16, "bf16")
    yield from _integers()
    yield from _packs_of_four()
