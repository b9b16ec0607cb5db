"""Work that is spelled the same way in pycudac, CuPy and PyTorch."""

import programs

WORK = {
    "upload": lambda xp, host_a: xp.to_device(host_a),
    "download": lambda xp, a: xp.to_host(a),
    "slice": lambda a: a[3:100],
    "add": lambda a, b: a + b,
    "shifted": lambda a, b: a[1:] + b[1:],
    "staggered": lambda a, b: a[1:] + b[:-1],
    "add_row": lambda a, row: a + row,
    "add_transposed": lambda a, b: a + b.T,
    "exp": lambda xp, a: xp.exp(a),
    "chain": lambda xp, a, b, c: programs.chain(xp.exp, a, b, c),
    "sum": lambda a: a.sum(),
    "sum_axis0": lambda a: a.sum(0),
    "sum_axis1": lambda a: a.sum(1),
    "argmax": lambda a: a.argmax(),
    "cumsum": lambda a: a.cumsum(),
    "mask": lambda a: a[a > 0.5],
    "stencil": lambda xp, host_a, steps: programs.stencil(xp, host_a, steps),
    "black-scholes": programs.black_scholes,
    "sharpen": lambda xp, host_a: programs.sharpen(xp, host_a),
}
