"""Kernels for the search for races. Each is a menu of accesses, and a table tells every program
which of them to make and where, so one compilation serves many launches.

A line is printed before each access, which tells the model how the programs were interleaved.
"""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

LANES = 8
PROTOCOLS = ["none", "none", "lock", "flags", "counter", "barrier", "chaos"]
SEMS = ["relaxed", "acquire", "release", "acq_rel"]
SCOPES = ["gpu", "gpu", "sys", "cta"]
UPDATES = ["add", "xchg", "max", "or", "cas"]

# Of each shape: its offsets, its mask, and the numbers of its lanes.
SHAPES = {
    "scalar": ("base", None, "0"),
    "strided": ("base + lanes * stride", "lanes < count", "lanes"),
    "gathered": ("base + tl.load(listed + lanes)", "(count >> lanes) % 2 == 1", "lanes"),
    "block": ("base + rows * pitch + columns * stride", "columns < count", "rows * 4 + columns"),
    "rows": ("base + tl.load(listed + rows) + columns", "rows < count", "rows * 4 + columns"),
}


@dataclass(frozen=True)
class Statement:
    op: str  # "load", "volatile", "store", "barrier", or one of UPDATES
    pointer: str = ""
    shape: str = "scalar"
    sem: str = "relaxed"
    scope: str = "gpu"
    is_used: bool = False
    waits: bool = False  # until a "cas" succeeds, or another op sees at least `expected`
    role: str = "data"

    @property
    def is_atomic(self):
        return self.op in UPDATES

    @property
    def observes(self):
        return self.op == "volatile" or (self.is_atomic and self.is_used)

    def call(self):
        mask = SHAPES[self.shape][1]
        address, masked = f"{self.pointer} + at", f", {mask}" if mask else ""
        lane = f".to({self.pointer}.dtype.element_ty)"
        value = f"(value + ramp * at){lane}"
        if self.op == "store":
            return f"tl.store({address}, {value}{masked})"
        if not self.is_atomic:
            other = ", 0" if mask else ""
            return f"tl.load({address}{masked}{other}, volatile={self.op == 'volatile'})"
        operands = f"(expected + 0 * at){lane}, {value}" if self.op == "cas" else value + masked
        return f"tl.atomic_{self.op}({address}, {operands}, sem='{self.sem}', scope='{self.scope}')"

    def lines(self):
        if self.op == "barrier":
            return ["tl.device_print('')", "tl.debug_barrier()  # access"]
        offsets, mask, numbers = SHAPES[self.shape]
        access = [
            "tl.device_print('')",
            f"{'seen = ' if self.is_used else ''}{self.call()}  # access",
        ]
        if self.waits:
            fails = "seen != expected" if self.op == "cas" else "seen < expected"
            access = [
                "waits = tl.full([], True, tl.int1)",
                "while waits:",
                *(f"    {line}" for line in [*access, f"waits = {fails}"]),
            ]
        elif self.is_used:
            masked = f", {mask}" if mask and self.op != "cas" else ""
            access.append(f"tl.store(sink + row * {LANES} + {numbers}, seen{masked})")
            if self.shape == "scalar":
                access.append("carry = (seen & 127).to(tl.int32)")
        return [f"at = {offsets}", *access]


@dataclass
class Step:
    """A row of the table. `carry` is the last scalar that the program has read."""

    which: int  # statement
    base: int = 0
    value: int = 0
    expected: int = 0
    when: int = -1  # unless it is negative, the step is skipped if `carry` differs
    lean: int = 0  # how far an odd `carry` moves the access
    ramp: int = 0
    stride: int = 0
    pitch: int = 0
    count: int = 0
    listed: tuple = (0,) * LANES

    def row(self):
        return [*(getattr(self, name) for name in SCALARS), *self.listed]

    def offsets(self, statement, carry=0):
        """By the number of each active lane."""
        lanes = np.arange(1 if statement.shape == "scalar" else LANES)
        rows, columns, listed = lanes // 4, lanes % 4, np.array(self.listed)
        offsets, mask = {
            "scalar": (lanes, lanes == 0),
            "strided": (lanes * self.stride, lanes < self.count),
            "gathered": (listed, (self.count >> lanes) % 2 == 1),
            "block": (rows * self.pitch + columns * self.stride, columns < self.count),
            "rows": (listed[rows] + columns, rows < self.count),
        }[statement.shape]
        active = lanes if statement.op == "cas" else lanes[mask]
        return {int(i): self.base + carry % 2 * self.lean + int(offsets[i]) for i in active}


SCALARS = [name for name in Step.__annotations__ if name != "listed"]


class Kernel:
    def __init__(self, protocol, sizes, statements):
        self.protocol, self.sizes, self.statements = protocol, sizes, statements
        names = [*sizes, "starts", "table", "sink", "delay"]
        lines = [
            "import triton",
            "import triton.language as tl",
            f"@triton.jit(do_not_specialize={names})",
            f"def kernel({', '.join(names)}):",
            "    me = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1)",
            f"    lanes = tl.arange(0, {LANES})",
            "    rows, columns = tl.arange(0, 2)[:, None], tl.arange(0, 4)[None, :]",
            "    carry = 0",
            "    for _ in range(delay):",
            "        tl.debug_barrier()",
            "    for row in range(tl.load(starts + me), tl.load(starts + me + 1)):",
            f"        step = table + row * {len(SCALARS) + LANES}",
            *(f"        {name} = tl.load(step + {i})" for i, name in enumerate(SCALARS)),
            f"        listed = step + {len(SCALARS)}",
            "        base += carry % 2 * lean",
            "        which = tl.where((when < 0) | (when == carry), which, -1)",
        ]
        for which, statement in enumerate(statements):
            lines.append(f"        if which == {which}:")
            lines += [f"            {line}" for line in statement.lines()]
        self.lines = [number for number, line in enumerate(lines, 1) if line.endswith("# access")]
        self.source = "\n".join(lines) + "\n"

    def playing(self, role):
        """The numbers of the statements in that role. Of a protocol's, the first is right."""
        return [i for i, statement in enumerate(self.statements) if statement.role == role]


def _data_statement(random, sizes, op, observes):
    pointer = random.choice([name for name in sizes if op != "atomic" or sizes[name] >= 4])
    statement = Statement(op, pointer, random.choice(["scalar", *SHAPES]))
    if op == "atomic":
        sem, scope = random.choice([*SEMS, "acq_rel"]), random.choice(SCOPES)
        is_used = observes and random.random() < 0.7
        return replace(statement, op=random.choice(UPDATES), sem=sem, scope=scope, is_used=is_used)
    return replace(statement, is_used=op != "store" and random.random() < 0.9)


def _right_and_doubtful(random, role, ops, sem, **others):
    right = Statement(random.choice(ops), "flags", role=role, **others)
    doubtful = replace(right, sem=random.choice(SEMS), scope=random.choice(SCOPES))
    if role == "wait" and random.random() < 0.3:
        doubtful = replace(doubtful, op="volatile", sem="relaxed")
    sem = random.choice([sem, "acq_rel"])
    return [replace(right, sem=sem, scope=random.choice(["gpu", "sys"])), doubtful]


def _protocol_statements(random, protocol):
    if protocol in ("none", "chaos"):
        return []
    menu = [Statement("store", "flags", role="overwrite")]
    if protocol == "counter":
        return menu + _right_and_doubtful(random, "signal", ["add"], "acq_rel", is_used=True)
    if protocol == "lock":
        menu.append(Statement("cas", "flags", sem="acq_rel", role="try"))
    signals = {"lock": ["xchg"], "flags": ["xchg", "add", "max", "or", "cas"], "barrier": ["add"]}
    role, waits = ("lock", ["cas"]) if protocol == "lock" else ("wait", ["add", "or", "max"])
    menu += _right_and_doubtful(random, "signal", signals[protocol], "release")
    return menu + _right_and_doubtful(random, role, waits, "acquire", is_used=True, waits=True)


def generate_kernel(seed):
    random = Random(seed)
    protocol = PROTOCOLS[seed % len(PROTOCOLS)]
    sizes = {"a": random.choice([4, 8]), "b": random.choice([1, 2, 4, 8])}
    sizes["c"] = random.choice([1, 2, 4])
    ops = ["store", *random.choices(["load", "load", "store", "atomic"], k=random.randint(1, 4))]
    if protocol == "chaos":
        ops += ["atomic", "atomic", "atomic", "load", "volatile"]
    elif protocol != "none":
        ops += random.choices(["load", "load", "load", "volatile"])
    observes = protocol == "chaos" or (protocol != "none" and random.random() < 0.3)
    statements = [_data_statement(random, sizes, op, observes) for op in ops]
    statements += [Statement("barrier", role="barrier"), *_protocol_statements(random, protocol)]
    return Kernel(protocol, sizes | {"flags": random.choice([4, 8])}, statements)
