"""Random kernels whose lanes may be undefined, and launches of them.

Each program has an 8 x 8 tile of every tensor to itself, and a statement is one line, so that a
finding's lines name one read and one use.
"""

import re
from dataclasses import dataclass
from random import Random

import torch

SIDE = 8
INPUTS = {"f_in": torch.float32, "h_in": torch.float16, "i_in": torch.int32}
OUTPUTS = {"f_out": torch.float32, "h_out": torch.float16, "i_out": torch.int32}
TENSORS = INPUTS | OUTPUTS | {"totals": torch.int32}

PRELUDE = f"""\
import triton
import triton.language as tl


@triton.jit
def add_and_count(a, b):
    return a + b + 1


@triton.jit(do_not_specialize=["m", "n", "turns"])
def kernel({", ".join(TENSORS)}, m, n, turns):
    rows = tl.arange(0, 8)[:, None]
    columns = tl.arange(0, 8)[None, :]
    start = tl.program_id(0) * 64
    cells = start + rows * 8 + columns
    inside = (rows < m) & (columns < n)
    i0 = (rows + columns * m) % 3
    f0 = i0.to(tl.float32)
    h0 = i0.to(tl.float16)
    b0 = (rows < m) & (columns < n)
    s0 = n
"""

# In a template, F, H, I, B and S stand for an earlier value: a tile of float32, float16, int32 or
# truth values, or a scalar. V is the new value, T one of its type, and `t_` begins its tensors.
MASKS = ["inside", "inside", "rows < m", "columns < n", "cells % 3 != m % 3", "B", "inside & B"]
LOADS = [
    "V = tl.load(t_in + cells)",
    "V = tl.load(t_in + cells, MASK)",
    "V = tl.load(t_in + cells, inside)",
    "V = tl.load(t_in + cells, MASK, 1)",
    "V = tl.load(t_in + cells, MASK, T)",
    "V = tl.load(t_in + start + columns * 8 + rows, MASK, 0)",
]
ANY_NUMBER = [
    "V = tl.load(t_in + start + (I & 63), MASK, 2)",
    "V = T + T",
    "V = T - T",
    "V = T * T",
    "V = T + 1",
    "V = T * 0",
    "V = tl.where(B, T, T)",
    "V = tl.where(I.to(tl.int1), T, t0 + 1)",
    "V = tl.where(inside, T, t0)",
    "V = tl.where(inside, T, t0)",
    "V = tl.trans(T)",
    "V = tl.flip(T, AXIS)",
    "V = tl.reshape(tl.trans(tl.reshape(T, (4, 16))), (8, 8))",
    "V, _ = tl.split(tl.reshape(tl.permute(tl.join(T, T), (0, 2, 1)), (8, 8, 2)))",
    "V = tl.gather(T, I & 7, AXIS)",
    "V = T\nfor _ in range(turns):\n    V += T",
    "V = T\nfor _ in range(turns):\n    V -= t0",
    "V = t0\nfor _ in range(S & 3):\n    V += T",
    "V = T\nif S > 1:\n    V = T",
]
WIDE_NUMBER = [
    "V = tl.maximum(T, T)",
    "V = tl.broadcast_to(tl.sum(T, AXIS, keep_dims=True), (8, 8))",
    "V = tl.broadcast_to(tl.max(T, AXIS, keep_dims=True), (8, 8))",
    "V = tl.broadcast_to(tl.reduce(T, AXIS, add_and_count, keep_dims=True), (8, 8))",
    "V = tl.cumsum(T, AXIS)",
]
DOT = "tl.dot(tl.reshape(tl.join(F, F), (8, 16)), tl.trans(tl.reshape(tl.join(F, F), (8, 16)))"
VALUES = {
    "f": [
        *ANY_NUMBER,
        *WIDE_NUMBER,
        "V = I.to(tl.float32)",
        "V = H.to(tl.float32)",
        "V = B.to(tl.float32)",
        "V = tl.abs(F)",
        f"V = {DOT})",
        f"V = {DOT}, F)",
        f"V = {DOT.replace('F, F', 'f0, f0')}, F)",
        f"V = {DOT.replace('F, F', 'f0, f0', 1)})",
    ],
    "h": [*ANY_NUMBER, "V = F.to(tl.float16)", "V = F.to(tl.float16)"],
    "i": [
        *ANY_NUMBER,
        *WIDE_NUMBER,
        "V = F.to(tl.int32)",
        "V = B.to(tl.int32)",
        "V = I.to(tl.int64).to(tl.int32)",
        "V = I & I",
        "V = I | I",
        "V = I | (i0 - 1)",
        "V = I ^ I",
        "V = I * i0",
        "V = i0 + S",
        "V = tl.broadcast_to(tl.argmax(F, AXIS, keep_dims=True), (8, 8))",
    ],
    "b": [
        "V = F > F",
        "V = H > 0",
        "V = I > 1",
        "V = I.to(tl.int1)",
        "V = B & B",
        "V = B | B",
        "V = B & inside",
        "V = B | ~inside",
    ],
    "s": [
        "V = tl.load(i_in + start + m * 7)",
        "V = tl.load(i_in + start + n, m > 3)",
        "V = tl.sum(tl.max(I, AXIS), 0)",
    ],
}
EFFECTS = [
    "tl.store(t_out + cells, T)",
    "tl.store(t_out + cells, T, inside)",
    "tl.store(t_out + cells, T, inside)",
    "tl.store(t_out + cells, T, MASK)",
    "tl.store(t_out + start + rows * 8 + ((columns + (I & 1) * 8) & 7), T, MASK)",
    "if S > 1:\n    tl.store(t_out + cells, T, inside)",
]
# Nothing reads what these write, which would be garbage of no known bits.
LAST_EFFECTS = [
    "tl.store(t_in + cells, T, MASK)",
    "V = tl.load(t_in + cells, inside)\ntl.store(t_in + cells, V + T, inside)",
    "tl.atomic_add(totals + cells, I, MASK)",
    "tl.atomic_max(totals + cells, I, inside)",
    "V = tl.atomic_xchg(totals + cells, I, inside)\ntl.store(i_out + cells, V + 1, inside)",
]


@dataclass
class Kernel:
    source: str


def generate_kernel(seed):
    random = Random(seed)
    names = {kind: [f"{kind}0"] for kind in VALUES}
    statements = []

    def add(template, kind):
        new, taken = f"{kind}{len(statements) + 1}", set()

        # Recent values make long chains. Triton folds a choice between a value and itself.
        def pick(match):
            known = names[match[0].replace("T", kind).lower()]
            free = [name for name in known if name not in taken] or known
            taken.add(name := free[-min(len(free), int(random.expovariate(0.9)) + 1)])
            return name

        text = template.replace("MASK", random.choice(MASKS)).replace("AXIS", random.choice("01"))
        text = re.sub(r"\b[FHIBST]\b", pick, re.sub(r"\bt(?=_|0)", kind, text))
        if not re.search(r"where\(\w+, (\w+), \1\)", text):
            statements.append((new, re.sub(r"\bV\b", new, text)))
            names[kind] += [new] * template.startswith("V")

    for kind in random.sample("ffhii", 3):
        add(random.choice(LOADS), kind)
    for _ in range(random.randint(2, 9)):
        kind = random.choice("fffhiiibs")
        is_load = kind in "fhi" and random.random() < 0.1
        add(random.choice(LOADS if is_load else VALUES[kind]), kind)
    stored = [name[0] for name, _ in statements if name[0] in "fhi"]
    for kind in stored[-random.randint(1, 2) :]:
        add(random.choice(EFFECTS), kind)
    if random.random() < 0.3:
        add(random.choice(LAST_EFFECTS), stored[-1])

    body = ""
    for name, text in reversed(statements):  # dead code is not judged
        if re.search(rf"\b{name}\b", body) or re.search(r"tl\.(store|atomic)", text):
            body = "".join(f"    {line}\n" for line in text.splitlines()) + body
    return Kernel(PRELUDE + body)


@dataclass
class Launch:
    programs: int
    scalars: dict
    data: dict  # by tensor
    written: dict

    def tensors(self, garbage=None):
        """From `torch.empty`, unless there is a generator of garbage for what is not written."""
        tensors = {}
        for name, data in self.data.items():
            if garbage:
                fresh = torch.randint(-99, 99, data.shape, generator=garbage).to(data.dtype)
                if data.is_floating_point():
                    fresh[fresh > 50], fresh[fresh < -80] = torch.nan, torch.inf
            else:
                fresh = torch.empty_like(data)
            fresh[self.written[name]] = data[self.written[name]]
            tensors[name] = fresh
        return tensors


def generate_launch(seed):
    random, generator = Random(seed), torch.Generator().manual_seed(seed)
    programs = random.choice([1, 1, 1, 2])
    m, n = (random.choice([*range(SIDE), SIDE, SIDE, SIDE, SIDE]) for _ in "mn")
    shape = (programs, SIDE, SIDE)
    rows, columns = torch.arange(SIDE)[:, None], torch.arange(SIDE)
    launch = Launch(programs, dict(m=m, n=n, turns=random.randrange(3)), {}, {})
    for name, dtype in TENSORS.items():
        launch.data[name] = torch.randint(-1, 4, shape, generator=generator).to(dtype)
        patterns = [
            rows >= 0,
            rows < 0,
            (rows < m) & (columns < n),
            (rows < m) & (columns < n - 1),
            rows < random.randrange(1, SIDE),
            columns < random.randrange(1, SIDE),
            torch.rand(shape, generator=generator) < random.choice([0.5, 0.98]),
        ]
        weights = [1, 4, 0, 0, 0, 0, 0] if name in OUTPUTS else [1, 2, 2, 2, 2, 2, 3]
        launch.written[name] = random.choices(patterns, weights)[0].expand(shape)
    return launch
