"""Seeded GPU schedules for the pipelines of algorithms.py. Each is a valid use of Halide."""

import random
from dataclasses import dataclass, replace

import halide as hl
from algorithms import Stage, Update, c, x, y

block_x, block_y, thread_x, thread_y, strip, lane, row = (
    hl.Var(name) for name in "block_x block_y thread_x thread_y strip lane row".split()
)
rest_x, rest_y = hl.Var("rest_x"), hl.Var("rest_y")
r_outer, r_inner = hl.RVar("r_outer"), hl.RVar("r_inner")
Memory, Tail = hl.MemoryType, hl.TailStrategy
LANES = (1, 1, 1, 1, 2, 3, 4, 4, 8, 16)


def spelling(argument):
    if isinstance(argument, hl.Func | hl.Var | hl.RVar):
        return argument.name()
    return str(argument)


class Recorded:
    """A Func or one of its updates, which adds each scheduling call to the scheduler's lines."""

    def __init__(self, target, name, scheduler):
        self.target, self.name, self.scheduler = target, name, scheduler

    def __getattr__(self, method):
        def call(*arguments):
            if method in self.scheduler.left_out:
                return self
            text = f"{self.name}.{method}({', '.join(map(spelling, arguments))})"
            result = getattr(self.target, method)(*arguments)
            if method in ("update", "specialize"):
                return Recorded(result, text, self.scheduler)
            self.scheduler.lines.append(text)
            return self

        return call


@dataclass(frozen=True)
class Share:
    """The pixels that one thread computes."""

    lanes: int
    rows: int


@dataclass(frozen=True)
class Threads:
    x: int
    y: int


@dataclass(frozen=True)
class Kernel:
    stage: Stage
    threads: Threads
    # Whether its producers may use more threads than it does itself.
    may_grow: bool


@dataclass(frozen=True)
class Place:
    """The loops in which a stage is computed, where its producers may be computed too."""

    kernel: Kernel
    # The stage whose loop over threads it is in, and that loop's size.
    owner: Stage
    threads: Threads
    # Whether it is within a loop over strips of the block's tile.
    in_strips: bool = False
    # Set for a kernel's own stage, if it has no update.
    share: Share | None = None

    def fills_the_block(self):
        """Halide gives too little room to a thread's array of varying size, unless this holds."""
        return self.threads == self.kernel.threads and not self.kernel.may_grow


class Scheduler:
    def __init__(self, algorithm, seed, left_out=()):
        self.random = random.Random(f"schedule {seed}")
        self.algorithm = algorithm
        self.left_out = left_out
        self.lines = []
        self.places = {}
        for stage in reversed(algorithm.stages):
            self.places[stage] = self.place(stage)

    def chance(self, probability):
        return self.random.random() < probability

    def recorded(self, stage):
        return Recorded(stage.func, stage.func.name(), self)

    def random_share(self):
        return Share(self.random.choice(LANES), self.random.choice([1, 1, 1, 2, 3]))

    def place(self, stage):
        """Schedules a stage whose consumers are scheduled, and gives each place where it runs."""
        consumers = [each for each in self.places if stage in each.producers]
        places = {place for consumer in consumers for place in self.places[consumer]}
        ways = [self.as_kernel]
        is_inlined = [len(self.places[each]) > 1 for each in consumers]
        if consumers and not stage.update and not any(is_inlined):
            ways += [self.inlined] * (1 if stage.producers else 4)
        if len({place.kernel for place in places}) == 1:
            ways += [self.in_block] * 3
        if len({place.owner for place in places}) == 1 and all(map(Place.fills_the_block, places)):
            ways += [self.in_thread] * 2
        if len(consumers) == 1 and self.keeps_to_its_thread(stage, consumers[0]):
            ways += [self.in_registers_of_block] * 2
        return self.random.choice(ways)(stage, places)

    def keeps_to_its_thread(self, stage, consumer):
        [place, *others] = self.places[consumer]
        is_matched = not others and place.owner is consumer and place.share is not None
        is_local = stage.update not in (Update.SCAN, Update.HISTOGRAM)
        return is_matched and is_local and consumer.is_pointwise and not place.in_strips

    def inlined(self, stage, places):
        return {replace(place, share=None) for place in places}

    def over_threads(self, loops, share, outer_tail=None):
        """`outer_tail` is that of an earlier split into whole numbers of threads, if there is one."""
        tail = Tail.Auto if outer_tail is not None else Tail.RoundUp
        loops.split(x, thread_x, lane, share.lanes, tail).split(y, thread_y, row, share.rows, tail)
        loops.reorder(lane, row, thread_x, thread_y).gpu_threads(thread_x, thread_y)
        if share.lanes > 1:
            # Halide refuses most vectors under a guard.
            is_vector = self.chance(0.1 if outer_tail == Tail.GuardWithIf else 0.85)
            (loops.vectorize if is_vector else loops.unroll)(lane)
        if share.rows > 1 and self.chance(0.5):
            loops.unroll(row)

    def over_blocks(self, loops, width, height, tail):
        loops.split(x, block_x, x, width, tail).split(y, block_y, y, height, tail)
        loops.reorder(x, y, block_x, block_y).gpu_blocks(block_x, block_y)

    def as_kernel(self, stage, _):
        func, share = self.recorded(stage), self.random_share()
        is_output = stage is self.algorithm.output
        threads_x = self.random.choice([n for n in (3, 4, 8, 16, 32) if n * share.lanes <= 64])
        threads_y = self.random.choice([1, 2, 4, 5, 8])
        strips = self.random.choice([1, 1, 1, 1, 1, 2, 3])
        width, height = threads_x * share.lanes, threads_y * share.rows * strips
        tails = [Tail.GuardWithIf]
        if not is_output:
            func.compute_root()
            tails += [Tail.RoundUp]
            if self.suits_a_texture(stage) and self.chance(0.1):
                func.store_in(Memory.GPUTexture)
        fits = all(width <= w and height <= h for w, h in (k.size for k in self.algorithm.calls))
        if not stage.update and (fits or not is_output):
            tails += [Tail.ShiftInwards] * 2
        tail = self.random.choice(tails)

        def tile(loops, strips):
            self.over_blocks(loops, width, height, tail)
            if strips > 1:
                loops.split(y, strip, y, height // strips)
            self.over_threads(loops, share, tail)

        if is_output and self.algorithm.channels:
            self.over_channels(func, share)
        tile(func, 1 if stage.update else strips)
        threads = Threads(threads_x, threads_y)
        if stage.update in (Update.SCAN, Update.HISTOGRAM):
            threads, strips = self.scatter(stage, threads, block_x), 1
            func.update().gpu_blocks(block_x)
        elif stage.update:
            tile(func.update(), strips)
            self.reduce_in_thread(stage)
        elif self.chance(0.3):
            func.specialize(self.random.choice([self.algorithm.flag, self.algorithm.amount == 2]))
        kernel = Kernel(stage, threads, may_grow=self.chance(0.4))
        return {Place(kernel, stage, threads, strips > 1, None if stage.update else share)}

    def suits_a_texture(self, stage):
        return stage.func.outputs() == 1 and stage.type().bits() <= 32 and not stage.update

    def over_channels(self, func, share):
        func.reorder(c, x, y)
        if share.lanes == 1 and self.chance(0.5):
            func.vectorize(c)
        elif self.chance(0.7):
            func.unroll(c)

    def scatter(self, stage, threads, outer):
        """Spreads a scan's columns or a histogram's rows over threads, and gives those it uses."""
        update, r = self.recorded(stage).update(), stage.domain
        free = x if stage.update is Update.SCAN else y
        update.split(free, outer, thread_x, threads.x, Tail.GuardWithIf)
        if stage.update is Update.HISTOGRAM and stage.type().bits() == 32 and self.chance(0.7):
            update.atomic().split(r.x, r_outer, r_inner, threads.y)
            update.reorder(r_outer, r.y, thread_x, r_inner).gpu_threads(thread_x, r_inner)
            return threads
        update.gpu_threads(thread_x)
        return Threads(threads.x, 1)

    def reduce_in_thread(self, stage):
        """Unrolls the rows of a window, or takes them outside the thread's own pixels."""
        update = self.recorded(stage).update()
        if self.chance(0.3):
            update.unroll(stage.domain.y)
        if self.chance(0.3):
            update.reorder(lane, stage.domain.x)

    def in_block(self, stage, places):
        """In shared or global memory that a block's threads fill together."""
        kernel, func = next(iter(places)).kernel, self.recorded(stage)
        # A stage cannot be computed further in than its consumers are.
        in_strips = all(each.in_strips for each in places) and self.chance(0.7)
        func.compute_at(kernel.stage.func, strip if in_strips else block_x)
        func.store_in(self.random.choice([Memory.GPUShared] * 3 + [Memory.Auto, Memory.Heap]))
        if in_strips and not stage.update and self.chance(0.3):
            func.store_at(kernel.stage.func, block_x)
        threads = kernel.threads
        if kernel.may_grow:
            threads = self.random.choice([Threads(4, 2), Threads(16, 2), Threads(18, 6), threads])
        self.over_few_threads(func, threads)
        if stage.update in (Update.SCAN, Update.HISTOGRAM):
            threads = self.scatter(stage, threads, rest_x)
        elif stage.update:
            self.over_few_threads(func.update(), threads)
            self.reduce_in_thread(stage)
        return {Place(kernel, stage, threads, in_strips)}

    def over_few_threads(self, loops, threads):
        """The region's size is up to the consumers, so a fixed number of threads loops over it."""
        share = self.random.choice([Share(1, 1), self.random_share()])
        tail = self.random.choice([Tail.RoundUp, Tail.GuardWithIf])
        loops.split(x, rest_x, x, threads.x * share.lanes, tail)
        loops.split(y, rest_y, y, threads.y * share.rows, tail)
        self.over_threads(loops, share, tail)
        rest, inner = [rest_x, rest_y], [thread_x, thread_y]
        loops.reorder(*self.random.choice([rest + inner, inner + rest]))

    def in_thread(self, stage, places):
        """In private memory, or in a slice of global memory if its size is not a constant."""
        place = next(iter(places))
        func = self.recorded(stage).compute_at(place.owner.func, thread_x)
        if self.chance(0.4):
            func.split(x, x, lane, self.random.choice([2, 4, 8]), Tail.RoundUp).vectorize(lane)
        if stage.update in (Update.SUM, Update.MAXIMUM) and self.chance(0.3):
            func.update().atomic().split(stage.domain.x, r_outer, r_inner, 2).vectorize(r_inner)
        elif stage.update:
            func.update().unscheduled()
        return {replace(place, share=None)}

    def in_registers_of_block(self, stage, places):
        """As the accumulators of a matrix product are: each thread reads what it wrote itself."""
        [place] = places
        func = self.recorded(stage).compute_at(place.owner.func, block_x)
        self.over_threads(func.store_in(Memory.Register), place.share)
        if stage.update:
            self.over_threads(func.update(), place.share)
            if self.chance(0.5):
                func.update().reorder(lane, row, stage.domain.x, thread_x, thread_y, stage.domain.y)
        return {Place(place.kernel, stage, place.threads)}


def for_gpu(algorithm, seed):
    """Schedules every stage, and gives the calls that did so."""
    return Scheduler(algorithm, seed).lines


def in_serial_loops(algorithm, seed):
    """The loops of the GPU's schedule, on the CPU."""
    Scheduler(algorithm, seed, left_out=("gpu_blocks", "gpu_threads", "store_in"))


def plainly(algorithm, _):
    for stage in algorithm.stages:
        stage.func.compute_root()
