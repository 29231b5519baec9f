"""Launches for `race_kernels`. Accesses are drawn at random in a small window, and most of those
that the protocol would not order are drawn again. So a clean launch is full of near misses, and a
racy one has few faults. None of this decides a verdict: `race_model` does.
"""

from dataclasses import dataclass, replace

from .race_kernels import LANES, Step

FLAG_BYTES = 64  # at the start of a window; the data follow
PAGE = 32_768  # a window may straddle this, where pages of any smaller power of two end too
SAME_BYTES = 0x0707070707070707


@dataclass
class Launch:
    grid: tuple
    storages: list  # of bytes
    arguments: dict  # by name: the number of a storage, and a byte in it
    scripts: dict  # by the number of a program: its steps
    delay: int  # makes a launch long enough to be given threads


@dataclass
class Claim:
    program: int
    phase: int
    op: str
    bytes: set


class Drafter:
    def __init__(self, kernel, random):
        self.kernel, self.random = kernel, random
        self.grid = random.choice([(2, 1), (3, 1), (2, 2), (5, 1), (6, 3), (40, 1), (100, 3)])
        total = self.grid[0] * self.grid[1]
        # Numbers that differ only in their high digits try the clocks hardest.
        numbers = range(0, total, random.choice([1, 64]) if total > 256 else 1)
        self.programs = random.sample(numbers, min(len(numbers), random.randint(2, 6)))
        self.scripts = {program: [] for program in self.programs}
        self.claims = []
        self.care = random.choice([1, 0.8, 0.5, 0])  # how often a conflict is drawn again
        self.doubt = random.choice([0, 0.3, 0.6, 0.9])  # how often the protocol is strayed from
        self.stores_alike = random.random() < 0.3
        self.window = random.choice([16, 32] if kernel.protocol == "chaos" else [32, 64, 128])
        self.start = random.choice([0, 0, PAGE - FLAG_BYTES - 24])
        self.storages = [self.storage() for _ in range(3)]
        self.arguments = {"flags": (random.randrange(3), self.start)}
        for name in "abc":
            offset = self.start + FLAG_BYTES + kernel.sizes[name] * random.choice([0, 0, 1])
            self.arguments[name] = (random.choice([0, 0, 0, 1, 2]), offset)

    def storage(self):
        data = self.random.choices([0, 0, 0, 1, 7], k=self.window + 16)
        return bytes(self.start + FLAG_BYTES) + bytes(data)

    def draw_step(self):
        """None if it would leave the window, and mostly if it has no active lane."""
        random, which = self.random, self.random.choice(self.kernel.playing("data"))
        statement = self.kernel.statements[which]
        elements = self.window // self.kernel.sizes[statement.pointer]
        step = Step(
            which,
            base=random.randrange(elements),
            value=random.choice([0, 1, 7, SAME_BYTES, random.getrandbits(60)]),
            expected=random.choice([0, 0, 1]),
            lean=random.random() < 0.1,
            ramp=random.choice([0, 0, 1]),
            stride=random.choice([1, 1, 1, 2, 3, -1, 0]),
            pitch=random.choice([1, 2, 4, 5, 8, -4]),
            count=random.randrange(256) if statement.shape == "gathered" else random.randint(0, 9),
            listed=tuple(random.choices(range(8), k=LANES)),
        )
        earlier = [step for script in self.scripts.values() for step in script]
        if earlier and random.random() < 0.4:
            step = replace(random.choice(earlier), which=which, value=step.value, when=-1)
        if self.stores_alike and statement.op == "store":
            step = replace(step, value=SAME_BYTES, ramp=0)
        offsets = step.offsets(statement).values()
        if not offsets and random.random() < 0.9:
            return None
        return step if all(0 <= offset < elements - step.lean for offset in offsets) else None

    def claim_of(self, step, program, phase):
        statement = self.kernel.statements[step.which]
        storage, start = self.arguments[statement.pointer]
        size = self.kernel.sizes[statement.pointer]
        offsets = step.offsets(statement).values()
        covered = {(storage, start + size * at + i) for at in offsets for i in range(size)}
        if self.stores_alike and statement.op == "load":
            for claim in self.claims:
                covered -= claim.bytes if (claim.program, claim.op) == (program, "store") else set()
        return Claim(program, phase, "atomic" if statement.is_atomic else statement.op, covered)

    def clashes(self, a, b, ordered):
        if a.program == b.program or a.bytes.isdisjoint(b.bytes) or ordered(a, b) or ordered(b, a):
            return False
        ops = {a.op, b.op}
        return not self.stores_alike if ops == {"store"} else "store" in ops or ops == MIXED

    def add_data(self, program, phase, ordered, most=2, when=-1):
        for _ in range(self.random.randint(1, most)):
            for step in filter(None, (self.draw_step() for _ in range(20))):
                claim = self.claim_of(step, program, phase)
                clashes = any(self.clashes(claim, other, ordered) for other in self.claims)
                if not clashes or self.random.random() > self.care:
                    self.claims.append(claim)
                    self.scripts[program].append(replace(step, when=when))
                    break
            if self.random.random() < 0.3:
                self.scripts[program].append(Step(*self.kernel.playing("barrier")))

    def add(self, program, role, flag, **fields):
        which = self.kernel.playing(role)[-(self.random.random() < self.doubt)]
        script = self.scripts[program]
        is_early = role == "signal" and self.random.random() < self.doubt / 4
        last_is_data = script and self.kernel.statements[script[-1].which].role == "data"
        script.insert(len(script) - bool(is_early and last_is_data), Step(which, flag, **fields))

    def may_overwrite(self, program, flag, value, when=-1):
        if self.random.random() < self.doubt / 3:
            self.add(program, "overwrite", flag, value=value, when=when)

    def none(self):
        for program in self.programs:
            self.add_data(program, 0, lambda a, b: False, most=4)

    def chaos(self):
        """Nobody waits, so any order comes from atomics that happen to meet."""

        def ordered(a, b):
            return self.random.random() < 0.3

        for program in self.programs:
            self.add_data(program, 0, ordered, most=5)

    def lock(self):
        def ordered(a, b):
            return a.phase == b.phase >= 0

        for program in self.programs * self.random.randint(1, 2):
            lock = self.random.choice([0, 0, 1])
            self.add(program, "lock", lock, value=1)
            self.add_data(program, lock, ordered)
            if self.random.random() > self.doubt / 6:
                self.add(program, "signal", lock)
            fails_to_unlock = self.random.random() < self.doubt / 2
            self.add_data(program, lock if fails_to_unlock else -1, ordered, most=1)
            if fails_to_unlock:
                self.add(program, "try", lock, expected=9)

    def flags(self):
        """Each program waits for some of those before it in the list, which is in no order."""
        behind = {}

        def ordered(a, b):
            return a.program in behind[b.program] and a.phase < 2 and b.phase > 0

        for flag, program in enumerate(self.programs):
            awaited = self.random.sample(range(flag), min(flag, self.random.randint(1, 2)))
            sources = {self.programs[i] for i in awaited}
            behind[program] = sources.union(*(behind[source] for source in sources))
            self.add_data(program, 0, ordered, most=1)
            for each in awaited:
                self.add(program, "wait", each, expected=1)
            self.add_data(program, 1, ordered)
            self.add(program, "signal", flag, value=1)
            self.may_overwrite(program, flag, 1)
            self.add_data(program, 2, ordered, most=1)

    def counter(self):
        def ordered(a, b):
            return a.phase or b.phase

        last = len(self.programs) - 1
        for program in self.programs:
            self.add_data(program, 0, ordered)
            self.add(program, "signal", 0, value=1)
            self.may_overwrite(program, 0, 1, when=0)
            self.add_data(program, 1, ordered, when=last - (self.random.random() < self.doubt / 4))

    def barrier(self):
        def ordered(a, b):
            return a.phase != b.phase

        for phase in range(self.random.randint(2, 3)):
            for program in self.programs:
                if phase:
                    self.add(program, "signal", 0, value=1)
                    quorum = phase * len(self.programs) - (self.random.random() < self.doubt / 4)
                    self.add(program, "wait", 0, expected=quorum)
                self.add_data(program, phase, ordered)


MIXED = {"load", "atomic"}


def generate_launch(kernel, random):
    drafter = Drafter(kernel, random)
    getattr(drafter, kernel.protocol)()
    delay = random.choice([0, 20_000 // (drafter.grid[0] * drafter.grid[1])])
    scripts = dict(sorted(drafter.scripts.items()))
    return Launch(drafter.grid, drafter.storages, drafter.arguments, scripts, delay)
