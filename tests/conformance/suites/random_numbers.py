"""Philox, and the distributions built on it."""

from expressions import lanewise
from formats import F32, I32, I64, U32, U64
from inputs import any_bits, edge_mix


def _generators(offset_format, seed):
    table = lanewise(
        f"random/{{}}/{offset_format}/seed_{seed:x}", {"x": edge_mix(offset_format, "x", 512)}
    )
    table.add("randint", f"tl.randint({seed}, x)", U32)
    table.add("randint_7_rounds", f"tl.randint({seed}, x, 7)", U32)
    table.add("rand", f"tl.rand({seed}, x)", F32)
    table.add("randn", f"tl.randn({seed}, x)", F32, "normal")
    for index in range(4):
        table.add(f"randint4x_{index}", f"tl.randint4x({seed}, x)[{index}]", U32)
        table.add(f"rand4x_{index}", f"tl.rand4x({seed}, x)[{index}]", F32)
        table.add(f"randn4x_{index}", f"tl.randn4x({seed}, x)[{index}]", F32, "normal")
    return table


def _philox(fmt):
    inputs = {name: edge_mix(fmt, name, 512) for name in "xyzw"} | {
        "seed": any_bits(U64, "seed", 512)
    }
    table = lanewise(f"random/{{}}/{fmt}", inputs)
    for index in range(4):
        table.add(f"philox_{index}", f"tl.philox(seed, x, y, z, w)[{index}]", fmt)
    table.add("uint_to_uniform_float", "tl.uint_to_uniform_float(x)", F32)
    pair = "tl.pair_uniform_to_normal(tl.uint_to_uniform_float(x), tl.uint_to_uniform_float(y))"
    for index in range(2):
        table.add(f"pair_uniform_to_normal_{index}", f"{pair}[{index}]", F32, "normal")
    return table


def launches():
    yield _generators(I32, 42)
    yield _generators(I64, 0x1234_5678_9ABC_DEF0)
    yield from map(_philox, (U32, U64))
