"""Inputs that are the same on every machine: integer hashing and exact scaling, nothing else."""

import functools
import itertools
import math
import zlib

import numpy as np

from formats import I1, concatenate


def words(seed, shape):
    """Hashed 64-bit words (the SplitMix64 sequence that starts from the seed's CRC)."""
    steps = np.arange(1, np.prod(shape) + 1, dtype=np.uint64)
    state = steps * 0x9E3779B97F4A7C15 + zlib.crc32(seed.encode())
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return (state ^ (state >> 31)).reshape(shape)


def between(seed, shape, low, high):
    """Plain integers from low to high, both included."""
    return (words(seed, shape) % (high - low + 1)).astype(np.int64) + low


def any_bits(fmt, seed, shape):
    return fmt.from_bits(words(seed, shape))


def whole_numbers(fmt, seed, shape, low, high):
    return fmt.from_numbers(between(seed, shape, low, high))


def moderate(fmt, seed, shape, lowest_exponent=-4, highest_exponent=3):
    """Finite floats of both signs with full significands, or integers of every bit length."""
    if not fmt.is_float:
        lengths = between(seed + " length", shape, 0, fmt.width - 1)
        return fmt.from_bits(words(seed, shape).view(np.int64) >> (63 - lengths))
    significand = ((words(seed, shape) >> 11) | 2**52).astype(np.float64)
    exponent = between(seed + " exponent", shape, lowest_exponent, highest_exponent)
    sign = 1 - 2 * between(seed + " sign", shape, 0, 1)
    return fmt.from_numbers(sign * np.ldexp(significand, exponent - 52))


@functools.cache
def edges(fmt):
    """The values at which operations go wrong, the likeliest first."""
    sign = fmt.sign_bit
    if not fmt.is_float:
        bits = [0, 1, -1, sign, sign - 1, 2, -2, sign + 1, 3, -3, 7, -7, 10, sign >> 1]
        bits += [(1 << power) + step for power in (5, 7, 8, 16, 24, 32) for step in (-1, 0)]
        return fmt.from_bits(bits)
    one, half, three, half_ulp, tie_down, tie_up, two = fmt.from_numbers(
        [1, 0.5, 3, 2.0 ** -(fmt.fraction_bits + 1), 2.5, 1.5, 2]
    ).bits.tolist()
    largest, normal, nan = fmt.largest_bits, 1 << fmt.fraction_bits, sign - 1
    beyond = min(largest + 1, nan)
    bits = [0, sign, one, nan, beyond, sign | beyond, sign | one, 1, largest, sign | (normal - 1)]
    bits += [normal, half, three, one + 1, one - 1, half_ulp, tie_down, tie_up, two, normal - 1]
    bits += [sign | value for value in (largest, 1, normal, half, three, tie_down, two, nan)]
    signalling_nan = min(largest + 2, nan)
    return fmt.from_bits([*bits, signalling_nan, largest - 1])


def edge_mix(fmt, seed, shape):
    """Edge values and arbitrary bits, in no order."""
    picked = edges(fmt)[between(seed + " edge", shape, 0, edges(fmt).bits.size - 1)]
    return any_bits(fmt, seed, shape).replace(between(seed + " pick", shape, 0, 1) == 0, picked)


def operands(*formats):
    """Named operands: combinations of their edges, then moderate values, then arbitrary bits."""
    return dict(zip("xyzw", _operands(formats), strict=False))


@functools.cache
def _operands(formats):
    lanes = 1024 if len(formats) == 1 else 2048
    depth = {1: 30, 2: 30, 3: 10, 4: 5}[len(formats)]
    choices = [range(min(depth, edges(fmt).bits.size)) for fmt in formats]
    combinations = np.array(sorted(itertools.product(*choices), key=max))
    arbitrary = lanes // 4
    rest = lanes - len(combinations) - arbitrary
    return [
        concatenate(
            edges(fmt)[combinations[:, place]],
            moderate(fmt, f"operand {place}", rest, -6, 6),
            any_bits(fmt, f"operand {place} bits", arbitrary),
        )
        for place, fmt in enumerate(formats)
    ]


def _with_neighbours(values):
    bits = values.bits.astype(np.uint64)
    return values.format.from_bits(np.stack([bits, bits - 1, bits + 1], axis=1).ravel())


@functools.cache
def conversion_sources(fmt):
    """Every value of a narrow type; of a wide one, the limits and ties of all narrower types."""
    if fmt == I1:
        return fmt.from_bits(np.arange(256))
    if fmt.width <= 16:
        return fmt.from_bits(np.arange(2**fmt.width))
    lanes = 8192
    if fmt.is_float:
        powers = [*range(-27, 66), *range(-151, -124), 127, 128]
        limits = [448, 464, 480, 57344, 61440, 65504, 65520, 1.75, 1.875, 127.5, 255.5, 32767.5]
        limits += [math.ldexp(2 - 2.0**-bits, 127) for bits in (7, 8, 23, 24)]
        limits += [math.ldexp(scale, power) for power in powers for scale in (1, 1.5)]
        limits = fmt.from_numbers([sign * limit for limit in limits for sign in (1, -1)])
        start = moderate(fmt, "ties", 1536, -26, 17).bits.astype(np.uint64)
        kept_bits = np.array([0, 1, 2, 3, 7, 10, 22 if fmt.width == 32 else 23])
        half_place = fmt.fraction_bits - 1 - kept_bits[between("kept", 1536, 0, 6)]
    else:
        limits = fmt.from_bits([sign << power for power in range(fmt.width) for sign in (1, -1)])
        length = between("length", 1536, 10, fmt.width)
        start = (words("ties", 1536) | 2**63) >> (64 - length).astype(np.uint64)
        significand_bits = np.array([8, 11, 24, 53])[between("kept", 1536, 0, 3)]
        half_place = np.maximum(length - significand_bits - 1, 0)
    half_place = half_place.astype(np.uint64)
    ties = fmt.from_bits(((start >> half_place) | 1) << half_place)
    chosen = concatenate(edges(fmt), _with_neighbours(limits), _with_neighbours(ties))
    rest = lanes - chosen.bits.size - 512
    return concatenate(chosen, moderate(fmt, "rest", rest, -8, 65), any_bits(fmt, "rest", 512))
