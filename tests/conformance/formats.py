"""Triton's element types, and arrays of them held as bits so that nothing is rounded on the way."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Format:
    name: str
    triton_name: str
    torch_name: str
    width: int
    signed: bool = True
    fraction_bits: int = 0
    bias: int = 0
    largest_bits: int = 0  # the pattern of the largest finite float
    has_infinity: bool = True

    def __str__(self):
        return self.name

    @property
    def is_float(self):
        return self.fraction_bits > 0

    @property
    def storage(self):
        return np.dtype(f"<u{max(self.width // 8, 1)}")

    @property
    def sign_bit(self):
        return 1 << (self.width - 1)

    @property
    def integer_range(self):
        return range(-self.sign_bit, self.sign_bit) if self.signed else range(2 * self.sign_bit)

    def from_bits(self, bits):
        """Keeps the low bits of an integer array, or of a list of Python integers."""
        if isinstance(bits, list):
            bits = np.array([word % 2**64 for word in bits], np.uint64)
        return Values(self, (bits.astype(np.uint64) & (2**self.width - 1)).astype(self.storage))

    def from_numbers(self, numbers):
        """Encodes finite numbers, rounding toward zero."""
        if not self.is_float:
            return self.from_bits(np.asarray(numbers).astype(np.int64))
        numbers = np.asarray(numbers, np.float64)
        magnitude = np.abs(numbers)
        exponent = self.exponent_of(magnitude)
        significand = np.ldexp(magnitude, self.fraction_bits - exponent).astype(np.uint64)
        bits = ((exponent + self.bias - 1).astype(np.uint64) << self.fraction_bits) + significand
        sign = np.signbit(numbers).astype(np.uint64) << (self.width - 1)
        return self.from_bits(np.minimum(bits, self.largest_bits) | sign)

    def exponent_of(self, magnitude):
        return np.frexp(np.maximum(magnitude, 2.0 ** (1 - self.bias)))[1] - 1


@dataclass(frozen=True)
class Values:
    format: Format
    bits: np.ndarray

    def __getitem__(self, index):
        return Values(self.format, self.bits[index])

    def reshape(self, *shape):
        return Values(self.format, self.bits.reshape(shape))

    def replace(self, lanes, other):
        return Values(self.format, np.where(lanes, other.bits, self.bits))

    @property
    def numbers(self):
        """The values as float64, or as integers of their own type."""
        fmt = self.format
        if not fmt.is_float:
            return self.bits.view(f"<i{self.bits.itemsize}") if fmt.signed else self.bits
        unsigned = (self.bits & (fmt.sign_bit - 1)).astype(np.int64)
        finite = np.minimum(unsigned, fmt.largest_bits)
        exponent = np.maximum(finite >> fmt.fraction_bits, 1)
        significand = (finite - ((exponent - 1) << fmt.fraction_bits)).astype(np.float64)
        magnitude = np.ldexp(significand, exponent - fmt.bias - fmt.fraction_bits)
        magnitude[unsigned > fmt.largest_bits] = np.nan
        if fmt.has_infinity:
            magnitude[unsigned == fmt.largest_bits + 1] = np.inf
        return np.where(self.bits >= fmt.sign_bit, -magnitude, magnitude)

    def describe(self, lane):
        one = self[lane : lane + 1]
        return f"{one.numbers[0].item()!r} (0x{int(one.bits[0]):0{2 * one.bits.itemsize}x})"


def concatenate(*parts):
    return Values(parts[0].format, np.concatenate([part.bits for part in parts]))


I1 = Format("i1", "int1", "bool", 1, signed=False)
SIGNED = I8, I16, I32, I64 = [Format(f"i{w}", f"int{w}", f"int{w}", w) for w in (8, 16, 32, 64)]
UNSIGNED = U8, U16, U32, U64 = [
    Format(f"u{w}", f"uint{w}", f"uint{w}", w, signed=False) for w in (8, 16, 32, 64)
]
E4M3 = Format("fp8e4nv", "float8e4nv", "float8_e4m3fn", 8, True, 3, 7, 0x7E, has_infinity=False)
E5M2 = Format("fp8e5", "float8e5", "float8_e5m2", 8, True, 2, 15, 0x7B)
E4B15 = Format("fp8e4b15", "float8e4b15", "uint8", 8, True, 3, 15, 0x7F, has_infinity=False)
F16 = Format("fp16", "float16", "float16", 16, True, 10, 15, 0x7BFF)
BF16 = Format("bf16", "bfloat16", "bfloat16", 16, True, 7, 127, 0x7F7F)
F32 = Format("fp32", "float32", "float32", 32, True, 23, 127, 0x7F7FFFFF)
F64 = Format("fp64", "float64", "float64", 64, True, 52, 1023, 0x7FEFFFFFFFFFFFFF)

INTEGERS = [*SIGNED, *UNSIGNED]
FP8S = [E4M3, E5M2, E4B15]
FLOATS = [F16, BF16, F32, F64]
FORMATS = [I1, *INTEGERS, *FP8S, *FLOATS]
BY_NAME = {fmt.name: fmt for fmt in FORMATS}
