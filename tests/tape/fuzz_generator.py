"""Writes random programs that are dense in what a fuser can get wrong.

Each statement is tried on NumPy as it is written. That gives its shape and dtype, and rejects what
is invalid or would flood the arrays with NaNs or huge numbers, which would hide differences.
"""

import re
from dataclasses import dataclass
from random import Random

import numpy as np
from fuzz_program import EXACT, SMOOTH, WILD, Program, namespace
from fuzz_views import reshaped, sliced

# Programs of neighbouring seeds share dtypes and operations, and so most of their eager kernels.
SEEDS_PER_PALETTE = 100
LARGEST_VALUE = 1000
SIZES = {
    "small": [(3, 4), (5, 5), (8, 16), (7, 33), (31, 31), (1, 200), (2, 3, 5), (4, 4, 4), (64,)],
    "edge": [(64, 64), (63, 65), (4096,), (4097,), (16, 16, 16), (4, 1024), (1300, 3), (90, 90)],
    "large": [(256, 256), (129, 515), (70001,), (40, 40, 40), (20000, 3), (5, 20011), (640, 1024)],
}
DTYPES = ["float32", "float64", "float16", "int32", "int64", "uint8", "int16", "complex64"]

ANY, JUMPS, ROUNDS = {EXACT, SMOOTH, WILD}, {EXACT, WILD}, {SMOOTH, WILD}
# Each with the flavours of program that may have it. {x} and {y} are arrays, {s} is a number.
COMMON = ["({x} + {y})", "({x} - {y})", "({x} * {y})", "({x} * {s})", "({s} - {x})"]
FORMULAS = {
    "(-{x})": ANY,
    "abs({x})": ANY,
    "({x} ** 2)": ANY,
    "({x} / {s})": ANY,
    "({x} * {y} + {s})": ANY,
    "({x} / (abs({y}) + 1))": ANY,
    "xp.maximum({x}, {y})": ANY,
    "xp.clip({x}, 0, 1)": ANY,
    "{x}.copy()": ANY,
    "(xp.zeros_like({x}) + {y})": ANY,
    "xp.sqrt(abs({x}) + 1)": ROUNDS,
    "xp.sin({x})": ROUNDS,
    "xp.tanh({x})": ROUNDS,
    "xp.exp(-abs({x}))": ROUNDS,
    "xp.where({x} > {y}, {x}, {s})": JUMPS,
    "({x} < {y})": JUMPS,
    "({x} * ({y} > 0))": JUMPS,
    "xp.isnan({x})": JUMPS,
    "xp.floor({x})": JUMPS,
    "xp.fmin({x}, {y})": JUMPS,
    "({x} % 3)": {WILD},
    "xp.log({x} + 1.9)": {WILD},
}
NAN_SIGNS = ["xp.signbit({x})", "xp.copysign({s}, {x})", "xp.copysign({x}, -{y})"]
REDUCTIONS = {
    "sum": ROUNDS,
    "mean": ROUNDS,
    "var": ROUNDS,
    "max": ANY,
    "min": ANY,
    "argmax": JUMPS,
    "any": JUMPS,
}
MASKED = [
    "{a}[mask] = {b}[mask]",
    "{a}[mask] = {a}[mask] * 2 - {b}[mask]",
    "{a}[mask] = xp.maximum({b}[mask], {c}[mask]) + {a}[mask]",
    "{a}[mask] += 1",
    "{a}[mask] -= {b}[mask]",
    "{a}[mask] = 1",
    "{a}[mask] = {b}[mask][::-1]",
    "{a}[mask] = {b}[mask] + len({c}[mask]) % 3",
    "{a}[mask] *= 2; {a}[~mask] = {b}[~mask]",
    "picked = {b}[mask]; {a}[...] = 1; {a}[mask] = picked",
    "picked = {a}[mask] * 2; {a}[mask] = picked; picked += 1; kept.append(picked)",
    "picked = {b}[mask]; mask[...] = xp.roll(mask, 1); {a}[mask] = picked",
    "kept.append({b}[mask])",
]
# The last four need a matrix.
ROW_STEPS = {
    "A[k] -= 0.5 * A[k - 1]": ANY,
    "A[k:] += 0.25 * A[k - 1]": ANY,
    "A[k] = A[k] * 0.5 - A[:k].max()": ANY,
    "A[k, k:] -= A[k, k - 1] * 0.25 * A[k - 1, k:]": ANY,
    "A[k, k] = A[k - 1, k] - A[k, k - 1] * 0.5": ANY,
    "A[k] -= (A[k] @ A[k - 1]) / A.shape[1] / 4 * A[k - 1]": ROUNDS,
    "A[k:, k] -= A[k:, :k] @ A[k, :k] / 16": ROUNDS,
}
EXPRESSIONS = {"formula": 14, "roll": 2, "reduction": 3, "product": 1, "cast": 1, "nan_sign": 1}
EXPRESSIONS |= {"bits": 0.5, "temporary_view": 1.5, "broadcast": 0.5, "joined": 0.2, "scan": 0.2}
STATEMENTS = {"bind": 8, "assign": 4, "update": 5, "out": 2, "fill": 1, "name_view": 1, "drop": 3}
STATEMENTS |= {"stencil": 2, "normalise": 1.5, "masked": 3, "again": 1, "loop_over_rows": 2}
STATEMENTS |= {"read": 0.4, "upload": 0.2, "expose": 0.1, "other_stream": 0.5, "discard": 1}
FEATURES = (*EXPRESSIONS, *STATEMENTS)


class Rejected(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    sizes: tuple[str, ...] = ("small", "small", "edge", "large")
    statements: int = 16
    repeats: int = 60
    without: tuple[str, ...] = ()


class Generator:
    def __init__(self, seed, settings):
        self.random, self.settings = Random(seed), settings
        palette = Random(seed // SEEDS_PER_PALETTE)
        self.dtypes = [palette.choice(DTYPES[:2])] * 5
        self.flavour = self.random.choice(
            [EXACT, WILD, SMOOTH if "float64" in self.dtypes else WILD]
        )
        other = palette.choice(DTYPES)
        if self.flavour == WILD or (self.flavour == EXACT and other != "complex64"):
            self.dtypes.append(other)
        self.formulas = COMMON + self.allowed(FORMULAS, palette.sample(list(FORMULAS), 5))
        self.reductions = self.allowed(REDUCTIONS, ["sum", "max", palette.choice(list(REDUCTIONS))])
        self.size = self.random.choice(settings.sizes)
        self.shape = self.full_shape = self.random.choice(SIZES[self.size])
        self.names, self.bases, self.recent_views, self.body = namespace(np), [], [], []
        self.count = 0

    def allowed(self, table, keys):
        return [key for key in keys if self.flavour in table[key]]

    def require(self, condition):
        if not condition:
            raise Rejected

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, weights):
        names = [name for name in weights if name not in self.settings.without]
        return getattr(self, self.random.choices(names, [weights[name] for name in names])[0])

    def value(self, text):
        return np.asarray(eval(text, self.names))

    def lively(self, text):
        value = self.value(text)
        finite = value[np.isfinite(value)]
        self.require(finite.size >= 0.6 * value.size)
        self.require(value.dtype.kind not in "fc" or abs(finite).max() < LARGEST_VALUE)
        return text

    def variables(self):
        return [name for name in self.names if re.fullmatch(r"[at]\d+", name)]

    def new_name(self):
        self.count += 1
        return f"t{self.count}"

    def scalar(self):
        return self.random.choice(["0.5", "2", "-0.3", "1.25", "3", "(1 + i % 3 / 4)"])

    def view(self, shape, may_broadcast=True):
        """Often one that was just used, or of a new name, so that steps depend on each other."""
        again = [text for text, known in self.recent_views[-6:] if known == shape]
        names = self.variables()
        name = self.random.choice(names[-2:] if self.chance(0.5) else names)
        have = self.names[name].shape
        if again and self.chance(0.35):
            text = self.random.choice(again)
        elif name in self.bases and self.chance(0.1):
            text = reshaped(self.random, name, have, shape)
        elif have == shape and shape and self.chance(0.7):
            text = name
        else:
            text = sliced(self.random, name, have, shape, may_broadcast)
        self.require(text)
        self.recent_views.append((text, self.value(text).shape))
        return text

    def target(self):
        text = self.view(self.shape, may_broadcast=False)
        self.require(self.value(text).shape == self.shape)
        return text

    def expression(self, shape, depth=2):
        """Its shape broadcasts to `shape`."""
        if depth == 0 or self.chance(0.15):
            return self.view(shape)
        return self.pick(EXPRESSIONS)(shape, self.random.randrange(depth))

    def whole(self, shape, depth):
        text = self.expression(shape, depth)
        return text if self.value(text).shape == shape else f"xp.broadcast_to({text}, {shape})"

    # Expressions

    def formula(self, shape, depth, formulas=None):
        x, y = self.expression(shape, depth), self.expression(shape, depth)
        return self.random.choice(formulas or self.formulas).format(x=x, y=y, s=self.scalar())

    def nan_sign(self, shape, depth):
        self.require(self.flavour == WILD)
        return self.formula(shape, depth + 1, NAN_SIGNS)

    def bits(self, shape, depth):
        self.require(self.flavour == WILD)
        text = self.expression(shape, depth)
        size = self.value(text).itemsize
        return f"({text}.view('i{size}') >> {8 * size - 3})"

    def cast(self, shape, depth):
        text, dtype = self.expression(shape, depth), self.random.choice(self.dtypes)
        self.check_cast(text, dtype)
        return f"{text}.astype('{dtype}')"

    def check_cast(self, text, dtype):
        given = self.value(text).dtype
        is_defined = np.can_cast(given, dtype, "same_kind")
        self.require(is_defined or (self.flavour == WILD and given.kind != "c"))

    def roll(self, shape, depth):
        axis = self.random.choice([None, *range(len(shape)), *range(len(shape))])
        shift = self.random.choice([1, -1, 1, -1, 2, -5, 64, "i"])
        return f"xp.roll({self.whole(shape, depth)}, {shift}, {axis})"

    def reduced(self, text, axis, keepdims):
        return f"{text}.{self.random.choice(self.reductions)}(axis={axis}, keepdims={keepdims})"

    def some_axes(self, rank):
        axes = self.random.sample(range(rank), self.random.randint(1, rank))
        return self.random.choice([None, rank - 1, rank - 1, axes[0], tuple(axes)])

    def reduction(self, shape, depth):
        """Over axes of `shape`, to be broadcast back; or over one more axis."""
        if shape and self.chance(0.6):
            return self.reduced(self.whole(shape, depth), self.some_axes(len(shape)), True)
        axis = self.random.randint(0, len(shape))
        wider = (*shape[:axis], self.terms_for(shape), *shape[axis:])
        return self.reduced(self.whole(wider, depth), axis, False)

    def terms_for(self, shape):
        most = max(3 * np.prod(self.full_shape) // np.prod(shape, dtype=int), 3)
        return self.random.choice([n for n in (2, 3, *self.full_shape) if n <= most])

    def product(self, shape, depth):
        self.require(self.flavour in ROUNDS and len(shape) <= 2)
        terms = self.terms_for(shape)
        rows, columns = (
            (shape[:1], shape[1:]) if len(shape) == 2 or self.chance(0.5) else ((), shape)
        )
        return f"({self.whole((*rows, terms), depth)} @ {self.whole((terms, *columns), depth)})"

    def temporary_view(self, shape, depth):
        """A temporary that is read through a slice, a flip or a transpose, and then dies."""
        wider = tuple(extent + self.random.choice([0, 0, 1, 2]) for extent in shape)
        wider = wider[::-1] if self.chance(0.2) else wider
        return sliced(self.random, self.whole(wider, depth + 1), wider, shape, may_broadcast=True)

    def broadcast(self, shape, depth):
        narrow = tuple(extent if self.chance(0.5) else 1 for extent in shape)
        return f"xp.broadcast_to({self.expression(narrow, depth + 1)}, {shape})"

    def joined(self, shape, depth):
        self.require(shape and shape[0] > 1)
        first = self.random.randrange(1, shape[0])
        pieces = (self.whole((rows, *shape[1:]), depth) for rows in (first, shape[0] - first))
        return f"xp.concatenate([{', '.join(pieces)}])"

    def scan(self, shape, depth):
        self.require(shape and self.flavour in ROUNDS)
        return f"{self.whole(shape, depth)}.cumsum({self.random.randrange(len(shape))})"

    # Statements

    def bound(self, text):
        temporaries = [name for name in self.variables() if name not in self.bases]
        rebinds = temporaries and self.chance(0.4)
        name = self.random.choice(temporaries) if rebinds else self.new_name()
        # NumPy's scalars are values, and ours are arrays, which names can share and update.
        return f"{name} = {text if self.value(text).ndim else f'as_array({text})'}"

    def bind(self):
        return self.bound(self.lively(self.expression(self.shape, 3)))

    def name_view(self):
        return self.bound(self.target())

    def drop(self):
        temporaries = [name for name in self.variables() if name not in self.bases]
        self.require(temporaries)
        name = self.random.choice(temporaries)
        last_store = f"{name}[1:] = 2; " if self.names[name].ndim and self.chance(0.3) else ""
        return f"{last_store}del {name}"

    def discard(self):
        return self.lively(self.expression(self.shape, 2))

    def stored(self, target, text):
        self.check_cast(self.lively(text), self.value(target).dtype)
        return f"{target}[...] = {text}"

    def updated(self, target, text):
        operator = self.random.choice("++--*")
        self.lively(f"{target} {operator} {text}")
        # A name or a subscript, as Python requires.
        target += "[...]" if target.endswith(")") else ""
        return f"{target} {operator}= {text}"

    def assign(self):
        return self.stored(self.target(), self.expression(self.shape))

    def update(self):
        source = self.scalar() if self.chance(0.2) else self.expression(self.shape)
        return self.updated(self.target(), source)

    def out(self):
        function = self.random.choice(["add", "subtract", "multiply", "maximum"])
        call = f"xp.{function}({self.expression(self.shape, 1)}, {self.view(self.shape)}"
        self.lively(call + ")")
        return f"{call}, out={self.target()})"

    def fill(self):
        """An edge, as a boundary condition does, or a whole view."""
        edge = self.random.choice(["0", "-1", "..., 0", "..., -1", "..."])
        return f"{self.target()}[{edge}] = {self.random.choice([0, 1, 2])}"

    def stencil(self):
        """Of one array, often stored back into it."""
        name = self.random.choice(self.variables())
        have = self.names[name].shape
        inner = tuple(max(extent - 2, 1) for extent in have)
        if self.chance(0.5):
            axes = [self.random.randrange(len(have)) for _ in range(self.random.randint(1, 4))]
            terms = [f"xp.roll({name}, {self.random.choice([1, -1])}, {axis})" for axis in axes]
            self.require("roll" not in self.settings.without)
            target = name
        else:
            count = self.random.randint(3, 5)
            target, *terms = (sliced(self.random, name, have, inner, False) for _ in range(count))
        text = f"0.25 * ({' + '.join(terms)} - {target})"
        if self.chance(0.3):
            return self.bound(self.lively(text))
        return self.random.choice([self.stored, self.updated])(target, text)

    def normalise(self):
        """A value less its own reduction, as in softmax."""
        self.require(self.shape and "reduction" not in self.settings.without)
        name, source = self.new_name(), self.lively(self.whole(self.shape, 2))
        total = self.reduced(name, self.some_axes(len(self.shape)), True)
        self.lively(f"{source} - {total.replace(name, source, 1)}")
        use = self.random.choice([f"{name} = {name} - {total}", f"{name} -= {total}"])
        return f"{name} = {source} * 1; {use}"

    def masked(self):
        self.require(self.flavour in JUMPS and self.shape)
        target, other = self.target(), self.whole(self.shape, 1)
        self.check_cast(self.lively(other), self.value(target).dtype)
        form, third = self.random.choice(MASKED), self.whole(self.shape, 0)
        if "{c}" in form:
            self.check_cast(third, self.value(target).dtype)
        use = form.format(a=target, b=other, c=third)
        mask = f"({self.whole(self.shape, 1)} > 0)"
        return (
            use.replace("mask", mask)
            if ";" not in use and self.chance(0.3)
            else f"mask = {mask}; {use}"
        )

    def loop_over_rows(self):
        """Many small dependent steps, whose shapes and alignments change."""
        name = self.random.choice(self.variables())
        shape = self.names[name].shape
        self.require(shape)
        # NumPy's element is a scalar, which `-=` may turn into a float. A GPUArray's is a view.
        self.require(len(shape) > 1 or self.names[name].dtype.kind in "fc")
        steps = self.allowed(ROW_STEPS, list(ROW_STEPS)[: None if len(shape) == 2 else -4])
        step = self.random.choice(steps).replace("A", name)
        return f"for k in range(1, {min(*shape[:2], self.random.choice([3, 12]))}): {step}"

    def again(self):
        self.require(self.body)
        return self.random.choice(self.body[-3:])

    def read(self):
        return f"kept.append(to_host({self.expression(self.shape, 1)}))"

    def upload(self):
        target = self.target()
        return f"{target}[...] = data({self.count}, {self.shape}, '{self.value(target).dtype}')"

    def expose(self):
        return f"expose({self.random.choice(self.variables())})"

    def other_stream(self):
        return f"with other_stream(): {self.random.choice([self.bind, self.update])()}"

    # The program

    def add(self, lines, text):
        exec(text, self.names)
        lines.append(text)

    def add_inputs(self, setup):
        """Each repeat starts from the same values, so none is duller than the first."""
        for index in range(self.random.randint(2, 4)):
            margin = self.random.choice([0, 0, 2, 4]) if index else 2
            shape = tuple(extent + margin for extent in self.shape)
            shape = shape[::-1] if index and self.chance(0.15) else shape
            dtype = self.random.choice(self.dtypes) if index else self.dtypes[0]
            nans = self.flavour != SMOOTH and self.chance(0.3)
            values = f"data({self.random.randrange(1000)}, {shape}, '{dtype}', nans={nans})"
            self.add(setup, f"s{index} = xp.asarray({values}); a{index} = s{index}.copy()")
            reset = self.random.choice(["a{0}[...] = s{0}", "a{0} = s{0}.copy()"])
            self.add(self.body, reset.format(index))
            self.bases.append(f"a{index}")

    def change_shape(self):
        full = self.full_shape
        inner = tuple(max(extent - 2, 1) for extent in full)
        self.shape = self.random.choice([full] * 4 + [inner, full[::-1], full[1:], full[:1], ()])

    def add_statement(self):
        """A statement that NumPy refuses part-way may have changed arrays, which does no harm."""
        known = dict(self.names)
        try:
            self.add(self.body, self.pick(STATEMENTS)())
        except (Rejected, ValueError, TypeError, NameError, IndexError, OverflowError):
            self.names.clear()
            self.names.update(known)
            self.recent_views.clear()

    def program(self):
        setup = []
        self.add_inputs(setup)
        length = len(self.body) + self.random.randint(2, self.settings.statements)
        while len(self.body) < length:
            if self.chance(0.12):
                self.change_shape()
            self.add_statement()
        most = self.settings.repeats if self.size != "large" else min(self.settings.repeats, 6)
        repeats = self.random.choice([1, min(3, most), most])
        return Program(setup, self.body, repeats, self.flavour)


def generate(seed, settings):
    with np.errstate(all="ignore"):
        return Generator(seed, settings).program()
