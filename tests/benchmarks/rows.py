"""The benchmark's rows: the work, its right answer, and the targets."""

from dataclasses import replace
from math import isqrt

import end_to_end
import numpy as np
from end_to_end import NUMPY
from program_rows import PROGRAM_GROUPS
from row import Row
from targets import (
    BASELINE,
    BEST_PEER,
    COPY_ROW,
    FLOOR,
    OURS,
    PEERS,
    AtMost,
    Bandwidth,
    Faster,
    Under,
)

SMALL = 1024
GRAPH_KERNELS = 100
LEVEL_WITH_PEERS = AtMost(1.03, BEST_PEER)
# A float32 sum depends on the order of its terms, and each library has its own.
SUM_TOLERANCE = 1e-3


def added(a, b, at):
    return a[at] + b[at]


def chained(a, b, c, at):
    return end_to_end.chain(np.exp, a[at], b[at], c[at])


def summed(a, n):
    return a.sum(dtype="f8") * (n // a.size)


def copied(a, at):
    return a[at % len(a)]


def call_rows(scale):
    def row(name, title, work, expected=None, *targets, **more):
        return Row(name, title, work, (SMALL,), expected, targets, round_seconds=0.02, **more)

    def launch(name, title, *targets, **more):
        return row(name, title, name, added, *targets, output="out", **more)

    def small(name, title, work, expected, limit):
        title = f"{title}, 1,024 elements (floor: a launch)"
        return row(name, title, work, expected, AtMost(limit, FLOOR), floor=bare, settles=True)

    bare = launch("launch", "Launch, 3 arrays and an int", AtMost(1.15, FLOOR))
    yield bare
    yield launch("prepared", "Prepared launch", AtMost(1.15, FLOOR), floor=bare)
    yield launch("graph", "A kernel in a replayed graph", AtMost(1.2, FLOOR), calls=GRAPH_KERNELS)
    yield small("small-add", "`a + b`", "add", added, 1.3)
    yield small("small-sum", "`sum`", "sum", summed, 1.5)
    yield row("empty", "`empty(1024)`", "empty", None, Faster(5, BEST_PEER))
    yield row("slice", "`a[3:100]`", "slice", lambda a, at: a[3:100][at], Faster(5, BEST_PEER))
    yield row("small-upload", "4 KiB to the device", "upload", copied, AtMost(1, BEST_PEER))
    yield row("small-download", "4 KiB to the host", "download", copied, AtMost(1, BEST_PEER))


def foreign_launch_rows(scale):
    for name, title, limit in (
        ("torch", "Launch, 3 PyTorch tensors and an int", 1.5),
        ("torch-stream", "The same under `torch.cuda.stream`", 1.5),
        ("cupy", "Launch, 3 CuPy arrays and an int", 2),
    ):
        yield Row(
            f"launch-{name}",
            title,
            f"launch_{name.replace('-', '_')}",
            (SMALL,),
            added,
            (AtMost(limit, OURS, "launch"),),
            output=f"{name.partition('-')[0]}_result",
            round_seconds=0.02,
        )


def compile_rows(scale):
    side = min(1024, isqrt(scale.large))
    yield Row(
        "compile", "Compile and load a new kernel", "compile", (), None, (AtMost(1.2, FLOOR),)
    )
    yield Row("cache-hit", "Load a kernel from the disk cache", "cached", (), None, (Under(2e-3),))
    for name, text, expected in (
        ("multiply", "a * 3", lambda a, at: a[at].astype("i2") * 3),
        ("transposed", "a + a.T", lambda a, at: a[at].astype("i2") + a.T[at].astype("i2")),
        ("sum", "sum", lambda a: a.sum()),
        ("cumsum", "cumsum", lambda a, at: a.cumsum()[at]),
    ):
        yield Row(
            f"compile-{name}",
            f"First `{text}` on a dtype, cold cache",
            f"first_{name}",
            (side, side),
            expected,
            (AtMost(1.5, OURS, "compile"),),
            dtype="uint8",
            round_seconds=None,
        )


def header_rows(scale):
    def row(name, title, *targets):
        return Row(f"headers-{name}", title, f"headers-{name}", (), None, targets)

    yield row("first", "A process's first kernel with these headers")
    yield row("again", "Its second", Faster(3, OURS, "headers-first"))
    yield row("plain", "Its second, with `NVRTC_DISABLE_PCH=1`")


def transfer_rows(scale):
    for name, title, limit in (
        ("upload", "256 MiB NumPy array to the device (floor: pinned)", 1.4),
        ("download", "256 MiB to a new NumPy array (floor: pinned)", 3),
    ):
        targets = (AtMost(limit, FLOOR), LEVEL_WITH_PEERS)
        yield Row(name, title, name, (scale.large,), copied, targets)


def pipeline_rows(scale):
    def row(name, title, *targets):
        shape, output = (2 * scale.large,), "locked_out"
        return Row(name, title, name, shape, lambda a, at: a[at] * 2 + 1, targets, output=output)

    yield row("preallocated", "16 chunks of 32 MiB up, `a * 2 + 1` and down, on 4 streams")
    yield row("pipeline", "The same with temporaries", AtMost(1.1, OURS, "preallocated"))


def elementwise_rows(scale):
    line, square = (scale.large,), (isqrt(scale.large),) * 2

    def row(name, title, work, expected, share, traffic, shape=line, **more):
        targets = (Bandwidth(share, bytes_per_element=traffic), LEVEL_WITH_PEERS)
        # The floor's kernels are for float32.
        libraries = (OURS, BASELINE, *PEERS) if "dtype" in more else None
        return Row(name, title, work, shape, expected, targets, libraries=libraries, **more)

    def shifted(a, b, at):
        return a[1:][at] + b[1:][at]

    def staggered(a, b, at):
        return a[1:][at] + b[:-1][at]

    def transposed(a, b, at):
        return a[at] + b.T[at]

    unaligned = 0.9 / 1.15
    yield Row(COPY_ROW, "Device copy", "copy", line, copied, (LEVEL_WITH_PEERS,))
    yield row("add", "`a + b`", "add", added, 0.95, 12)
    yield row(
        "maximum", "`maximum(a, b)`", "maximum", lambda a, b, at: np.fmax(a[at], b[at]), 0.95, 12
    )
    yield row("exp", "`exp(a)`", "exp", lambda a, at: np.exp(a[at]), 0.9, 8)
    yield row("shifted", "`a[1:] + b[1:]`", "shifted", shifted, unaligned, 12)
    yield row("staggered", "`a[1:] + b[:-1]`", "staggered", staggered, unaligned, 12)
    title = "`exp(-a*a)*b + 2*c - 1`"
    yield Row("chain", title, "chain", line, chained, (LEVEL_WITH_PEERS,), settles=True)
    targets = (Faster(3.5, "torch", "chain"), LEVEL_WITH_PEERS)
    yield Row("fused", "The same, under `fuse`", "fused", line, chained, targets)
    yield row("add-uint8", "`a + b`, uint8", "add", added, 0.9, 3, dtype="uint8")
    yield row(
        "staggered-uint8",
        "`a[1:] + b[:-1]`, uint8",
        "staggered",
        staggered,
        unaligned,
        3,
        dtype="uint8",
    )
    yield row("add-float16", "`a + b`, float16", "add", added, 0.9, 6, dtype="float16")
    yield row("add-row", "`a + row`", "add_row", lambda a, row, at: a[at] + row, 0.9, 8, square)
    yield row("add-transposed", "`a + b.T`", "add_transposed", transposed, 0.9, 12, square)
    yield row(
        "transpose", "Contiguous copy of `a.T`", "transpose", lambda a, at: a.T[at], 0.9, 8, square
    )
    yield row(
        "transpose-shifted",
        "Contiguous copy of `a[1:, 1:].T`",
        "transpose_shifted",
        lambda a, at: a[1:, 1:].T[at],
        unaligned,
        8,
        square,
    )


def reduction_rows(scale):
    line, square, tall = (scale.large,), (isqrt(scale.large),) * 2, (scale.large // 4, 4)

    def row(name, title, work, expected, traffic, shape=line):
        targets = (Bandwidth(0.85, bytes_per_element=traffic), LEVEL_WITH_PEERS)
        return Row(name, title, work, shape, expected, targets, tolerance=SUM_TOLERANCE)

    def columns(a, at):
        return np.array([a[:, column].sum(dtype="f8") for column in at])

    def lines(a, at):
        return a[at].sum(1, dtype="f8")

    yield row("sum-axis0", "`sum` over axis 0", "sum_axis0", columns, 4, square)
    yield row("sum-axis1", "`sum` over axis 1", "sum_axis1", lines, 4, square)
    yield row("tall-axis0", "`sum` over axis 0 of (2^24, 4)", "sum_axis0", columns, 4, tall)
    yield row("tall-axis1", "`sum` over axis 1 of (2^24, 4)", "sum_axis1", lines, 5, tall)
    yield row("sum", "`sum`", "sum", summed, 4)
    yield row("dot", "`dot`", "dot", lambda a, b: np.einsum("i,i", a, b, dtype="f8"), 8)
    yield row("argmax", "`argmax`", "argmax", lambda a: a.argmax(), 4)
    level = (LEVEL_WITH_PEERS,)
    yield Row("cumsum", "`cumsum`", "cumsum", line, running_sum, level, tolerance=SUM_TOLERANCE)
    yield Row(
        "mask",
        "`a[a > 0.5]`",
        "mask",
        line,
        lambda a, at: a.compress(a > 0.5)[at],
        (Faster(1.5, BEST_PEER),),
    )
    yield Row(
        "take",
        "`take`, random int64 indices",
        "take",
        line,
        lambda a, indices, at: a[indices[at]],
        level,
    )


def narrow_rows(scale):
    """Work made of many small parts, each of which would waste a launch or a tile."""

    def row(name, title, shape, expected, terms=0):
        targets = (AtMost(1, BEST_PEER),)
        return Row(name, title, name, shape, expected, targets, terms=terms, settles=not terms)

    def product(name, title, work, shape, expected):
        return Row(name, title, work, shape, expected, (LEVEL_WITH_PEERS,), tolerance=SUM_TOLERANCE)

    def by_row(a, row, at):
        return a[at] @ row

    def by_column(a, column, at):
        return np.einsum("i,ij->j", column, a, dtype="f8")[at]

    def exchanged(a, matrix, at):
        return a.swapaxes(0, 1)[at] @ matrix

    def transposed(a, matrix, at):
        return a[at].swapaxes(1, 2) @ matrix

    pieces = (20, 16) if scale.tiny else (1000, 1024)
    tall, batch = scale.large // 4, max(scale.large >> 14, 2)
    yield row(
        "concatenate", "`concatenate`, 1,000 pieces of 1,024", pieces, lambda a, at: a.ravel()[at]
    )
    yield row("stack", "`stack` of the same", pieces, copied)
    title = "`a[:, :3].sum(1)` of (2^24, 4)"
    yield row("three-columns", title, (tall, 4), lambda a, at: a[at, :3].sum(1))
    yield row("points", "`(2^24, 3) @ (3, 3)`", (tall, 3), lambda a, matrix, at: a[at] @ matrix, 3)
    side = isqrt(scale.large)
    for kind, shape, size in (
        ("square", (side, side), "8192 x 8192"),
        ("tall", (tall // 8, 32), "2^21 x 32"),
    ):
        yield product(f"{kind}-vector", f"`a @ v`, {size}", "times_row", shape, by_row)
        yield product(f"vector-{kind}", f"`v @ a`, {size}", "column_times", shape, by_column)
    title = "`a.swapaxes(0, 1) @ matrix`, (16, 4096, 128)"
    yield row("exchanged-batch", title, (16, batch, 128), exchanged, 128)
    title = "`a.swapaxes(1, 2) @ matrix`, (4096, 128, 16)"
    yield row("transposed-batch", title, (batch, 128, 16), transposed, 128)


def running_sum(a, at):
    ends, order = np.unique(at % len(a) + 1, return_inverse=True)
    pieces = [piece.sum(dtype="f8") for piece in np.split(a, ends)[:-1]]
    return np.cumsum(pieces)[order]


def end_to_end_rows(scale):
    def heated(host_a, steps, at):
        return end_to_end.stencil(NUMPY, host_a, steps)[at]

    def priced(options, at):
        return end_to_end.black_scholes(NUMPY, [column[at] for column in options])

    def sharpened(host_a, at):
        tops = np.arange(len(host_a) - 2)[at]
        return np.concatenate([end_to_end.sharpen(NUMPY, host_a[top : top + 3]) for top in tops])

    def row(name, title, shape, expected, **more):
        return Row(
            name, title, name, shape, expected, (Faster(2, BEST_PEER),), settles=True, **more
        )

    yield row("stencil", "1,000-step stencil, 256 x 256", scale.plate, heated)
    yield row(
        "black-scholes", "Black-Scholes, 2^26 options", (scale.large,), priced, tolerance=1e-3
    )
    yield row("sharpen", "3 x 3 filter, 24-megapixel RGB", scale.photo, sharpened, dtype="uint8")


def size_rows(scale):
    for power in scale.sweep_powers:
        for work, title, expected, tolerance in (
            ("add", "`a + b`, elements", added, 1e-5),
            ("sum", "`sum`, elements", summed, SUM_TOLERANCE),
        ):
            yield Row(
                f"{work}@{power}",
                title,
                work,
                (2**power,),
                expected,
                (LEVEL_WITH_PEERS,),
                tolerance=tolerance,
                sweep=work,
                round_seconds=0.002,
                settles=power == scale.sweep_powers[0],  # compiles the kernel for small steps
            )


def copy_rows(scale, cpus=None):
    suffix, note = (f"-{cpus}cpus", f", {cpus} CPUs") if cpus else ("", "")
    # The largest sizes are seconds of work, and show nothing new on few CPUs.
    for power in (p for p in scale.copy_powers if not cpus or 2**p <= 4 * scale.large):
        for work, output in (("htod", "out"), ("dtoh", "landing")):
            yield Row(
                f"{work}{suffix}@{power}",
                f"`memcpy_{work}`{note}, bytes",
                work,
                (2**power,),
                copied,
                (AtMost(1.05, FLOOR),),
                dtype="uint8",
                output=output,
                sweep=work + suffix,
                libraries=(FLOOR, OURS, BASELINE),
                cpus=cpus,
                round_seconds=0.003,
            )


def startup_rows(scale):
    yield Row("import", "Import, beyond NumPy's", "import", (), None, (Under(20e-3),))
    title = "First array, add and sum, warm cache"
    yield Row("first-use", title, "first_use", (), None, (AtMost(1, BEST_PEER),))


GROUPS = {
    **PROGRAM_GROUPS,
    "calls": call_rows,
    "compiles": compile_rows,
    "headers": header_rows,
    "transfers": transfer_rows,
    "pipelines": pipeline_rows,
    "elementwise": elementwise_rows,
    "reductions": reduction_rows,
    "narrow": narrow_rows,
    "end-to-end": end_to_end_rows,
    "startup": startup_rows,
    "sizes": size_rows,
    "copies": copy_rows,
    "copies-2cpus": lambda scale: copy_rows(scale, cpus=2),
    "foreign-launches": foreign_launch_rows,  # Last, since it imports others beside pycudac.
}


def all_rows(scale):
    """By name, in running order: each comes after the rows that its targets refer to."""
    rows = (replace(row, group=group) for group, make in GROUPS.items() for row in make(scale))
    return {row.name: row for row in rows}
