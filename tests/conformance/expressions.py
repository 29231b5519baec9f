"""Turns a table of Triton expressions into one kernel that stores each one's value.

One kernel for many cases keeps compiles few; a kernel for any subset of them lets a failure be
traced to its case.
"""

import itertools
import linecache
import math
import re

import triton
import triton.language as tl
from triton.language.extra import libdevice

from cases import Case, Launch, blank, to_device

LANEWISE_TILE = 512  # four lanes a thread, which packed inline assembly needs
_kernel_numbers = itertools.count()


@triton.jit
def store_flat(out_ptr, value, SIZE: tl.constexpr):
    start = out_ptr + tl.program_id(0) * SIZE
    if len(value.shape) == 0:
        tl.store(start, value)
    elif len(value.shape) == 1:
        tl.store(start + tl.arange(0, SIZE), value)
    else:
        tl.store(start + tl.arange(0, SIZE), tl.reshape(value, [SIZE]))


def _offsets_source(shape):
    terms = [f"tl.program_id(0) * {math.prod(shape)}"]
    for axis, side in enumerate(shape):
        index = ", ".join(":" if other == axis else "None" for other in range(len(shape)))
        terms.append(f"tl.arange(0, {side})[{index}] * {math.prod(shape[axis + 1 :])}")
    return " + ".join(terms)


def _mentions(source, name):
    return re.search(rf"(?<![\w.%]){name}(_ptr|_offsets)?\b", source) is not None


class Expressions(Launch):
    """Each input has the shape (programs, *tile).

    An expression sees the input `x` as the tile `x`, and as `x_ptr` and `x_offsets`.
    """

    def __init__(self, name, inputs, helpers=(), **launch_options):
        """`name` has a `{}` where each case's label goes."""
        super().__init__([], self._compute)
        self._name = name
        self._inputs = inputs
        self._helpers = {helper.__name__: helper for helper in helpers}
        self._launch_options = launch_options
        self._programs, *self._tile = next(iter(inputs.values())).bits.shape
        self._stores = {}

    def add(self, label, source, fmt, tolerance="exact", size=None, **details):
        """`size` counts the lanes that a program yields, if not as many as the first input's."""
        size = size or math.prod(self._tile)
        operands = {
            name: values
            for name, values in self._inputs.items()
            if _mentions(source, name) and values.bits.size == self._programs * size
        }
        case = Case(self._name.format(label), fmt, tolerance, operands, **details)
        self.cases.append(case)
        self._stores[case.name] = source, size

    def add_all(self, sources, fmt, tolerance="exact", **details):
        for label, source in sources.items():
            self.add(label, source, fmt, tolerance, **details)

    def _compute(self, cases):
        stores = [self._stores[case.name] for case in cases]
        used = [name for name in self._inputs if any(_mentions(text, name) for text, _ in stores)]
        outputs = {
            case.name: blank(case.format, self._programs * size)
            for case, (_, size) in zip(cases, stores, strict=True)
        }
        tensors = [to_device(self._inputs[name]) for name in used]
        kernel = self._kernel(used, stores)
        kernel[(self._programs,)](*tensors, *outputs.values(), **self._launch_options)
        return outputs

    def _kernel(self, input_names, stores):
        parameters = [f"{name}_ptr" for name in input_names]
        parameters += [f"out{index}" for index in range(len(stores))]
        lines = [f"def expressions({', '.join(parameters)}):\n"]
        for name in input_names:
            offsets = _offsets_source(self._inputs[name].bits.shape[1:])
            lines.append(f"    {name}_offsets = {offsets}\n")
            lines.append(f"    {name} = tl.load({name}_ptr + {name}_offsets)\n")
        for index, (source, size) in enumerate(stores):
            lines.append(f"    store_flat(out{index}, {source}, {size})\n")
        # Triton reads a kernel's source through `inspect`, which looks in this cache.
        filename = f"<expressions {next(_kernel_numbers)}>"
        linecache.cache[filename] = (0, None, lines, filename)
        scope = {"__name__": __name__, "tl": tl, "libdevice": libdevice, "store_flat": store_flat}
        scope.update(self._helpers)
        exec(compile("".join(lines), filename, "exec"), scope)
        return triton.jit(scope["expressions"])


def lanewise(name, inputs, helpers=(), **launch_options):
    """Expressions over flat inputs of one length."""
    tiled = {
        key: values.reshape(-1, min(values.bits.size, LANEWISE_TILE))
        for key, values in inputs.items()
    }
    return Expressions(name, tiled, helpers, **launch_options)
