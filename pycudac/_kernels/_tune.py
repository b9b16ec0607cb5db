"""`pycudac.tune`: finds a kernel's fastest configuration."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pycudac import _core, compiler
from pycudac._driver._errors import CompileError
from pycudac._driver._structs import leaves
from pycudac._driver._timing import DeviceTimer, duration
from pycudac._kernels._tune_checks import Checker, arrays_among

_FIRST_ROUNDS = 3
_FINALISTS = 5
_FINAL_ROUNDS = 15
_HOPELESS = 1.5  # times the best so far; such a configuration is timed only once


@dataclass(frozen=True)
class Trial:
    """One configuration, with its time in seconds, or else the reason why it has none."""

    config: SimpleNamespace
    seconds: float | None
    problem: str | None = None


def _spell(config: SimpleNamespace) -> str:
    return ", ".join(f"{name}={value}" for name, value in vars(config).items())


def _tabulate(trials: Sequence[Trial]) -> str:
    rows = [[*vars(trials[0].config), "time"]]
    for trial in trials:
        outcome = trial.problem or duration(trial.seconds or 0)
        rows.append([*map(str, vars(trial.config).values()), outcome])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return "\n".join("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in rows)


class TunedKernel:
    """The fastest configuration. Call it as a kernel; it supplies the launch's keywords.

    `table` has a Trial for each configuration, fastest first, and printing this shows it.
    """

    def __init__(self, kernel: _core.Function, launch: dict[str, Any], table: list[Trial]) -> None:
        self.kernel = kernel
        self.launch = launch
        self.table = table
        self.config = table[0].config

    def __call__(self, *args: Any, **launch: Any) -> float | None:
        return self.kernel(*args, **{**self.launch, **launch})

    def __repr__(self) -> str:
        return f"<tuned kernel {self.kernel.name}: {_spell(self.config)}>"

    def __str__(self) -> str:
        return _tabulate(self.table)


def _for(config: SimpleNamespace, setting: Any) -> Any:
    return setting(config) if callable(setting) else setting


def _as_cpp(value: object) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


class _Builder:
    """Compiles configurations, once for all that differ only in how they are launched."""

    def __init__(
        self, source: str | bytes, name: str, options: list[str], include_dirs: list[str]
    ) -> None:
        self.source, self.name, self.options, self.include_dirs = (
            source,
            name,
            options,
            include_dirs,
        )
        text = source if isinstance(source, str) else source.decode("latin-1").replace("\0", "")
        self._words = set(re.findall(r"\w+", " ".join([text, *options])))
        self._sees_all = (
            not include_dirs
            and not re.search(r'#\s*include\s*"', text)
            and not any(
                word.startswith(("-I", "-i", "--include", "--pre-include", "--system"))
                for word in options
            )
        )
        self._context = _core.Context.get_current()

    def variant(self, config: SimpleNamespace) -> tuple[str, tuple[str, ...]]:
        """The kernel's name, and the options that define its macros."""
        values = {name: _as_cpp(value) for name, value in vars(config).items()}
        macros = [
            f"-D{name}=" + value.replace(",", "\\,")
            for name, value in values.items()
            if f"{{{name}}}" not in self.name and (name in self._words or not self._sees_all)
        ]
        try:
            return self.name.format(**values), tuple(macros)
        except KeyError as error:
            raise ValueError(f"the kernel's name has {error}, which is not in the space") from None

    def build(self, name: str, macros: tuple[str, ...]) -> _core.Function:
        assert self._context is not None
        self._context.push()
        try:
            options = [*self.options, *macros]
            module = _core.SourceModule(
                self.source, options=options, include_dirs=self.include_dirs
            )
            return module.get_function(name)
        finally:
            self._context.pop()


class _Search:
    def __init__(
        self, builder: _Builder, args: Any, launch: dict[str, Any], checker: Checker, shows: bool
    ) -> None:
        self._builder, self._args, self._launch, self._checker = builder, args, launch, checker
        self._shows = shows
        self._kernels: dict[object, Future[_core.Function]] = {}
        self.first_error: Exception | None = None

    def _counted(self, verb: str, items: Sequence[Any]) -> Iterator[Any]:
        for done, item in enumerate(items, 1):
            yield item
            if self._shows:
                end = "\n" if done == len(items) else ""
                line = f"\rtuning {self._builder.name}: {verb} {done} of {len(items)}"
                print(line, end=end, file=sys.stderr, flush=True)

    def compile(self, configs: Iterable[SimpleNamespace]) -> None:
        """All of them come before any is timed, since loading one would stall the GPU."""
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for variant in map(self._builder.variant, configs):
                if variant not in self._kernels:
                    self._kernels[variant] = pool.submit(self._builder.build, *variant)
            self._checker.warm_up()
            for future in self._counted("compiled", list(self._kernels.values())):
                future.exception()
        finally:
            pool.shutdown(cancel_futures=True)

    def kernel(self, config: SimpleNamespace) -> _core.Function:
        return self._kernels[self._builder.variant(config)].result()

    def launch(self, config: SimpleNamespace) -> dict[str, Any]:
        return {keyword: _for(config, setting) for keyword, setting in self._launch.items()}

    def _call(self, config: SimpleNamespace) -> Callable[[], object]:
        kernel, args, launch = self.kernel(config), _for(config, self._args), self.launch(config)
        self._checker.restore(arrays_among(args))
        return lambda: kernel(*args, **launch)

    def problem(self, config: SimpleNamespace) -> str | None:
        """Runs a configuration once. Only a fault raises, since it ruins the context."""
        if 0 in np.ravel(self.launch(config)["grid"]):
            return "does nothing: its grid is empty"
        try:
            self._call(config)()
        except (CompileError, _core.LogicError, _core.LaunchError, ValueError) as error:
            self.first_error = self.first_error or error
            self._wait(config)
            if isinstance(error, CompileError):
                lines = [line for line in str(error).splitlines() if "error" in line]
                return f"does not compile: {lines[0] if lines else error.msg}"
            return f"cannot launch: {error}"
        self._wait(config)
        return self._checker.problem()

    def _wait(self, config: SimpleNamespace) -> None:
        try:
            _core.Context.synchronize()
        except _core.Error as error:
            raise type(error)(f"{error}\nThe configuration was {_spell(config)}.") from None

    def run(self, configs: list[SimpleNamespace]) -> list[Trial]:
        self.compile(configs)
        timer = DeviceTimer(cold_l2=True)
        timed, failed, best = [], [], float("inf")
        for config in self._counted("timed", configs):
            if problem := self.problem(config):
                failed.append(Trial(config, None, problem))
                continue
            call = self._call(config)
            samples = [timer.time_round(call, 1)[0]]
            if samples[0] < _HOPELESS * best:
                samples += [timer.time_round(call, 1)[0] for _ in range(_FIRST_ROUNDS - 1)]
            best = min(best, statistics.median(samples))
            timed.append(Trial(config, statistics.median(samples)))
        timed.sort(key=lambda trial: trial.seconds or 0)

        # The finalists take turns, so that a drifting clock favours none.
        finalists = [trial.config for trial in timed[:_FINALISTS]]
        calls = list(map(self._call, finalists))
        rounds = [[timer.time_round(call, 1)[0] for call in calls] for _ in range(_FINAL_ROUNDS)]
        final = map(Trial, finalists, map(statistics.median, zip(*rounds, strict=True)))
        return [*sorted(final, key=lambda trial: trial.seconds or 0), *timed[_FINALISTS:], *failed]


def _describe(argument: Any) -> object:
    """What of an argument bears on speed. A map's array stands for it."""
    if arrays := arrays_among([argument]):
        return arrays[0].shape, arrays[0].strides, arrays[0].dtype
    return (
        repr(argument)
        if isinstance(argument, int | float | np.generic)
        else type(argument).__name__
    )


def _memory_path(facts: object) -> str | None:
    """It is named as the kernel cache's own files are, which keeps it within that one's limit."""
    folder, _ = _core._cache_settings()
    digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:40]
    return os.path.join(os.fsdecode(folder), f"{digest}.kernel.json") if folder else None


def _recall(path: str, configs: list[SimpleNamespace]) -> list[Trial]:
    try:
        with open(path, encoding="utf-8") as file:
            return [Trial(configs[index], *outcome) for index, *outcome in json.load(file)]
    except (OSError, ValueError, TypeError, IndexError):
        return []


def _remember(path: str, configs: list[SimpleNamespace], table: list[Trial]) -> None:
    places = {id(config): index for index, config in enumerate(configs)}
    rows = [(places[id(trial.config)], trial.seconds, trial.problem) for trial in table]
    with contextlib.suppress(OSError), open(path, "w", encoding="utf-8") as file:
        json.dump(rows, file)


def _configurations(
    space: Mapping[str, Iterable[Any]], where: Callable[[Any], object] | None
) -> list[SimpleNamespace]:
    for name, values in space.items():
        if not name.isidentifier() or isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"the space maps names to lists of values, not {name!r} to {values!r}")
    every = (dict(zip(space, values, strict=True)) for values in itertools.product(*space.values()))
    configs = [SimpleNamespace(**values) for values in every]
    if not (configs := list(filter(where, configs))):
        raise ValueError("the space has no configuration, or `where` accepts none")
    return configs


def tune(
    source: str | bytes,
    name: str,
    args: Sequence[Any] | Callable[[Any], Sequence[Any]],
    space: Mapping[str, Iterable[Any]],
    *,
    block: Any,
    grid: Any = 1,
    shared: Any = 0,
    cluster: Any = None,
    where: Callable[[Any], object] | None = None,
    expected: Sequence[tuple[Any, Any]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    options: Sequence[str] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    progress: bool = True,
    remember: bool = True,
) -> TunedKernel:
    """Try a kernel in each configuration of a space, and return the fastest that is right.

    Each name in `space` is a macro, or a template argument if `name` has it in braces, as in
    "gemm<{TILE}>". `args`, `block`, `grid`, `shared` and `cluster` may be functions of a
    configuration, whose attributes are those names, and `where` says which to try.

    `expected` has pairs of a GPU array and its right values; without it, the first configuration
    that runs is the reference. The arrays have their first values again at the end. The winner is
    kept in the kernel cache for this GPU, source and size of arguments, unless `remember` is false.
    """
    if isinstance(options, str) or isinstance(include_dirs, str):
        raise TypeError("options and include_dirs must be lists of strings")
    configs = _configurations(space, where)
    device = _core.Context.get_device()
    words = list(compiler.DEFAULT_NVCC_FLAGS if options is None else options)
    builder = _Builder(source, name, words, [os.fspath(folder) for folder in include_dirs])
    checker = Checker(expected, rtol, atol)
    launch = {"block": block, "grid": grid, "shared": shared, "cluster": cluster}
    search = _Search(builder, args, launch, checker, progress)
    facts: list[object] = [
        device.name(),
        _core.get_driver_version(),
        source,
        name,
        words,
        builder.include_dirs,
        (rtol, atol),
    ]
    facts += [(config, search.launch(config)) for config in configs]
    facts += map(_describe, leaves(list(_for(configs[0], args))))
    path = _memory_path(facts) if remember else None
    try:
        if table := _recall(path, configs) if path else []:
            search.compile([table[0].config])
        if not table or search.problem(table[0].config):
            table = search.run(configs)
            if table[0].problem:
                message = f"no configuration of {name} works:\n{_tabulate(table[:10])}"
                raise _core.LogicError(message) from search.first_error
            if path:
                _remember(path, configs, table)
    finally:
        with contextlib.suppress(_core.Error):
            checker.restore()
    return TunedKernel(search.kernel(table[0].config), search.launch(table[0].config), table)
