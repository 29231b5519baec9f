"""Block pointers and descriptors, whose meaning is a tile of plain pointers and a mask."""

from dataclasses import dataclass, replace

from . import expressions as e
from .lanes import BOOL, I64
from .statements import Access


def _listed(values):
    return f"[{', '.join(map(str, values))}]"


@dataclass(frozen=True)
class Block:
    base: e.Expression
    sizes: list
    strides: list
    offsets: list
    shape: tuple

    def _access(self, text, operation, checked_axes, value):
        pointer, mask = self.base, e.literal(BOOL, 1)
        axes = range(len(self.shape))
        for axis in axes:
            lane = e.expand(e.arange(0, self.shape[axis]), [i for i in axes if i != axis])
            index = e.arithmetic("+", e.cast(self.offsets[axis], I64), lane)
            pointer = e.offset(pointer, e.arithmetic("*", index, self.strides[axis]))
            if axis in checked_axes:
                mask = e.arithmetic("&", mask, e.compare(">=", index, e.literal(I64, 0)))
                mask = e.arithmetic("&", mask, e.compare("<", index, self.sizes[axis]))
        return Access(text, operation, pointer, mask, value)

    def through_descriptor(self, operation, value=None):
        layout = ", ".join(map(_listed, (self.sizes, self.strides, self.shape)))
        method = operation if operation in ("load", "store") else f"atomic_{operation}"
        arguments = _listed(self.offsets) + (f", {value}" if value else "")
        text = f"tl.make_tensor_descriptor({self.base}, {layout}).{method}({arguments})"
        return self._access(text, operation, range(len(self.shape)), value)

    def through_pointer(self, checked_axes, steps, value=None):
        order = reversed(range(len(self.shape)))
        layout = map(_listed, (self.sizes, self.strides, self.offsets, self.shape, order))
        pointer = f"tl.make_block_ptr({self.base}, {', '.join(layout)})"
        offsets = self.offsets
        if steps:
            pointer = f"tl.advance({pointer}, {_listed(steps)})"
            pairs = zip(offsets, steps, strict=True)
            offsets = [e.arithmetic("+", start, step, I64) for start, step in pairs]
        check = f"boundary_check={tuple(checked_axes)}"
        text = f"tl.store({pointer}, {value}, {check})" if value else f"tl.load({pointer}, {check})"
        operation = "store" if value else "load"
        return replace(self, offsets=offsets)._access(text, operation, checked_axes, value)
