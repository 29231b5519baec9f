"""The brute-force checker. It runs the programs of a launch in a given interleaving, lists every
access to every byte, closes the graph of what happens before what, and tests all pairs.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from operator import add, or_

import numpy as np

from .race_kernels import LANES, Statement

COMBINE = {"add": add, "or": or_, "max": max}


@dataclass(eq=False)
class Event:
    number: int
    program: int
    line: int
    statement: Statement
    places: dict = field(default_factory=dict)  # by lane: its first byte
    bytes: set = field(default_factory=set)


@dataclass
class Touch:
    """Of one byte."""

    event: Event
    sort: str  # "load", "store", "atomic read" or "atomic write"
    value: int  # that the byte has afterwards
    fails: bool  # as a compare-and-swap can


def _wrapped(value, size):
    return (value + (1 << 8 * size - 1)) % (1 << 8 * size) - (1 << 8 * size - 1)


def _has(statement, sem):
    return statement.is_atomic and statement.sem in (sem, "acq_rel")


class Model:
    def __init__(self, kernel, launch, turns):
        """`turns` has a program's number for each access, in the order in which they were made."""
        self.kernel, self.launch = kernel, launch
        self.storages = [bytearray(storage) for storage in launch.storages]
        self.sink = np.zeros((sum(map(len, launch.scripts.values())), LANES), np.int64)
        self.events, self.touches = [], defaultdict(list)
        programs, row = {}, 0
        for number, script in launch.scripts.items():
            programs[number] = self.run_program(number, script, row)
            row += len(script)
        self.next_steps = {number: next(program, None) for number, program in programs.items()}
        for number in turns:
            assert self.next_steps[number], f"program {number} has made an access too many"
            self.next_steps[number] = next(programs[number], None)
        self.precedes = self.close_graph()

    def run_program(self, program, script, first_row):
        """Yields the step before each access."""
        carry = 0
        for row, step in enumerate(script, first_row):
            statement = self.kernel.statements[step.which]
            while step.when in (-1, carry):
                yield step
                seen = self.perform(program, step, carry)
                if statement.is_used and not statement.waits:
                    self.sink[row, list(seen)] = list(seen.values())
                    carry = seen[0] & 127 if statement.shape == "scalar" else carry
                if not statement.waits or self.ends_wait(step, seen[0]):
                    break

    def ends_wait(self, step, seen):
        is_lock = self.kernel.statements[step.which].op == "cas"
        return seen == step.expected if is_lock else seen >= step.expected

    def read(self, pointer, offset):
        size, (storage, start) = self.kernel.sizes[pointer], self.launch.arguments[pointer]
        first = start + offset * size
        return int.from_bytes(self.storages[storage][first : first + size], "little", signed=True)

    def perform(self, program, step, carry):
        statement = self.kernel.statements[step.which]
        event = Event(len(self.events), program, self.kernel.lines[step.which], statement)
        self.events.append(event)
        if statement.op == "barrier" or (statement.op == "load" and not statement.is_used):
            return {}
        size = self.kernel.sizes[statement.pointer]
        storage, start = self.launch.arguments[statement.pointer]
        memory, seen = self.storages[storage], {}
        for lane, offset in step.offsets(statement, carry).items():
            first = start + offset * size
            old = seen[lane] = self.read(statement.pointer, offset)
            sort = {"load": "load", "store": "store", "volatile": "atomic read"}.get(statement.op)
            new = _wrapped(step.value + step.ramp * offset, size)
            fails = statement.op == "cas" and old != _wrapped(step.expected, size)
            if not sort:
                idle = {"add": 0, "or": 0, "cas": _wrapped(step.expected, size)}
                only_looks = statement.shape == "scalar" and new == idle.get(statement.op)
                sort = "atomic read" if fails or only_looks else "atomic write"
            if sort in ("store", "atomic write"):
                new = COMBINE[statement.op](old, new) if statement.op in COMBINE else new
                memory[first : first + size] = (new % (1 << 8 * size)).to_bytes(size, "little")
            event.places[lane] = (storage, first)
            for byte in range(first, first + size):
                event.bytes.add((storage, byte))
                self.touches[storage, byte].append(Touch(event, sort, memory[byte], fails))
        return seen

    def close_graph(self):
        edges = np.zeros((len(self.events),) * 2, bool)
        latest = {}
        for event in self.events:
            if event.program in latest:
                edges[latest[event.program], event.number] = True
            latest[event.program] = event.number
        observed = {
            self.launch.arguments[statement.pointer][0]
            for statement in self.kernel.statements
            if statement.observes
        }
        for (storage, _), touches in self.touches.items():
            releases = []
            for touch in touches if storage in observed else []:
                statement, number = touch.event.statement, touch.event.number
                if touch.sort == "store":
                    releases = []
                if statement.scope != "cta" and _has(statement, "acquire"):
                    edges[releases, number] = True
                if statement.scope != "cta" and _has(statement, "release"):
                    releases += [] if touch.fails else [number]
        for middle in range(len(edges)):
            edges[edges[:, middle]] |= edges[middle]
        return edges

    def are_ordered(self, earlier, later):
        return earlier.program == later.program or self.precedes[earlier.number, later.number]

    def is_harmless(self, touches, store, read):
        """Whether the read follows a store of what it reads, and only such stores come between."""
        for anchor, touch in enumerate(touches[:read]):
            if touch.sort == "store" and self.are_ordered(touch.event, touches[read].event):
                between = touches[min(anchor, store) : max(store, read) + 1]
                if all(t.value == touch.value and t.sort != "atomic write" for t in between):
                    return True
        return False

    def conflict(self, touches, i, j):
        sorts = {touches[i].sort, touches[j].sort}
        if sorts == {"store"}:
            return touches[i].value != touches[j].value
        if "store" in sorts and "atomic write" not in sorts:
            return not self.is_harmless(
                touches, *((i, j) if touches[i].sort == "store" else (j, i))
            )
        return "store" in sorts or sorts == {"load", "atomic write"}

    def races(self):
        """By each racing pair of events, the bytes on which they race."""
        races = defaultdict(set)
        for byte, touches in self.touches.items():
            for i, j in combinations(range(len(touches)), 2):
                pair = touches[i].event, touches[j].event
                if not self.are_ordered(*pair) and self.conflict(touches, i, j):
                    races[pair].add(byte)
        return races

    def unfenced_pairs(self, fences_atomics):
        """Accesses of one program to a common byte, with no barrier between, if one may write."""
        since_barrier = defaultdict(list)
        for event in self.events:
            statement, recent = event.statement, since_barrier[event.program]
            is_fenced = fences_atomics and event.bytes
            if statement.op == "barrier" or (is_fenced and _has(statement, "release")):
                recent.clear()
            for earlier in recent:
                ops = {earlier.statement.op, statement.op}
                conflicts = "store" in ops or ("load" in ops and ops - {"load", "volatile"})
                if conflicts and earlier.bytes & event.bytes:
                    yield earlier, event
            recent.append(event)
            is_broadcast = statement.is_atomic and statement.is_used and statement.shape == "scalar"
            if is_broadcast or (is_fenced and _has(statement, "acquire")):
                recent.clear()

    def waiting(self):
        """The unfinished programs, and whether each is in a wait that it cannot pass now."""
        waiting = {}
        for program, step in self.next_steps.items():
            if step:
                statement = self.kernel.statements[step.which]
                waiting[program] = statement.waits and not self.ends_wait(
                    step, self.read(statement.pointer, step.base)
                )
        return waiting
