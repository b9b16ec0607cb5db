import hashlib
import logging
import os
import random
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pycudac.driver as drv
from kernels import SEVEN, kernel, run
from pycudac.compiler import compile


@pytest.fixture
def hits(caplog, tmp_path):
    """Compiles into a fresh cache, and says whether the cache answered."""

    def compile_and_tell(source=SEVEN, **arguments):
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "pycudac"):
            compile(source, **{"arch": "sm_80", "cache_dir": tmp_path / "cache", **arguments})
        return caplog.messages[-1].startswith("cache hit")

    return compile_and_tell


def entries(folder):
    return sorted(folder.rglob("*.kernel"))


def test_the_key_covers_source_options_and_architecture(hits):
    variants = [{}, {"source": SEVEN + " "}, {"options": ["-DX"]}, {"arch": "sm_86"}]
    variants += [{"no_extern_c": True}, {"target": "ptx"}]
    assert not any(hits(**variant) for variant in variants)
    assert all(hits(**variant) for variant in variants)


def test_the_key_covers_nested_headers(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "outer.h").write_text('#pragma once\n#include "sub/inner.h"\nvoid host() {}')
    (tmp_path / "sub/inner.h").write_text('#include "../outer.h"\n#include "value.h"')
    source = "#include <outer.h>\n__global__ void k(int *o) { *o = VALUE; }"
    for value in (1, 2):
        (tmp_path / "sub/value.h").write_bytes(b"\xef\xbb\xbf#define VALUE %d\r\n" % value)
        assert run(kernel(source, include_dirs=[tmp_path], cache_dir=tmp_path)) == [value]


@pytest.mark.parametrize(
    "lines",
    [
        '#define NAME "value.h"\n#include NAME',
        '#if __has_include("value.h")\n#include "value.h"\n#endif',
    ],
    ids=["macro", "has-include"],
)
def test_headers_that_are_not_named_plainly(tmp_path, lines):
    source = lines + "\n__global__ void k(int *o) { *o = VALUE; }"
    for value in (b"12345", b"54321"):
        (tmp_path / "value.h").write_bytes(b"#include <stdint.h>\n#define VALUE (uint32_t)" + value)
        assert value in compile(source, include_dirs=[tmp_path], cache_dir=tmp_path, target="ptx")


def test_a_header_of_the_users_in_a_folder_that_looks_like_a_toolkit(tmp_path):
    (tmp_path / "cuda_runtime.h").touch()
    source = "#include <value.h>\n__global__ void k(int *o) { *o = VALUE; }"
    for value in (b"12345", b"54321"):
        (tmp_path / "value.h").write_bytes(b"#define VALUE " + value)
        assert value in compile(source, include_dirs=[tmp_path], cache_dir=tmp_path, target="ptx")


def test_errors_in_a_header_name_it(tmp_path):
    (tmp_path / "bad.h").write_text("\n__device__ int f() { return oops; }")
    with pytest.raises(drv.CompileError, match=rf"{tmp_path}/bad.h\(2\): error"):
        compile('#include "bad.h"', include_dirs=[tmp_path])


def test_entries_are_private_and_checksummed(hits, tmp_path):
    hits()
    (entry,) = entries(tmp_path)
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700
    data = entry.read_bytes()
    assert hashlib.blake2b(data[:-32], digest_size=32).digest() == data[-32:]
    entry.chmod(0o666)
    assert not hits()
    assert hits()


def test_damaged_entries_only_cost_a_recompile(hits, tmp_path):
    hits(SEVEN + " ")
    (other,) = entries(tmp_path)
    hits()
    (entry,) = set(entries(tmp_path)) - {other}
    data = entry.read_bytes()

    def sealed(body):
        return body + hashlib.blake2b(body, digest_size=32).digest()

    rng = random.Random(0)
    damages = [b"", data[:40], data[:-1], data + b"x", other.read_bytes()]
    damages += [data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in (0, 500, len(data) - 1)]
    damages += [sealed(data[:i] + rng.randbytes(8) + data[i + 8 : -32]) for i in (40, 48, 56)]
    for damage in damages:
        entry.write_bytes(damage)
        assert not hits()
        assert entry.read_bytes() == data
    entry.unlink()
    os.mkfifo(entry)
    assert not hits()


def test_a_cache_that_cannot_be_written(hits, tmp_path):
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file" / "below", "x" * 5000):
        assert not hits(cache_dir=folder)


def test_settings_in_the_environment(hits, tmp_path, monkeypatch):
    monkeypatch.delenv("PYCUDAC_CACHE_DIR", raising=False)
    for name in ("XDG_CACHE_HOME", "PYCUDA_CACHE_DIR", "PYCUDAC_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
        assert not hits(cache_dir=None)
        assert len(entries(tmp_path / name)) == 1
    assert not hits(cache_dir=False)
    monkeypatch.setenv("PYCUDA_DISABLE_CACHE", "1")
    assert not hits(cache_dir=None)
    monkeypatch.setenv("PYCUDAC_CACHE_LIMIT", "lots")
    with pytest.raises(ValueError, match="PYCUDAC_CACHE_LIMIT"):
        hits()


def test_the_size_is_capped_and_the_least_recently_used_go(hits, tmp_path, monkeypatch):
    hits()
    limit = 6 * (entries(tmp_path)[0].stat().st_size // 1024 + 4)
    monkeypatch.setenv("PYCUDAC_CACHE_LIMIT", f"{limit}K")
    (tmp_path / "cache" / "mine.cu").write_bytes(bytes(100_000))
    for number in range(16):
        hits(f"{SEVEN} // {number}")
        for entry in entries(tmp_path):  # some file systems only count whole seconds
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        assert hits()
        assert sum(entry.stat().st_size for entry in entries(tmp_path)) <= limit << 10
    assert not hits(f"{SEVEN} // 0")
    assert (tmp_path / "cache" / "mine.cu").exists()


def test_sixteen_threads_compile_at_once(tmp_path):
    def work(number):
        source = f"__global__ void k(int *o) {{ *o = {1000 + number % 12}; }}"
        if number % 3 == 0:
            with pytest.raises(drv.CompileError, match=f"oops{number}"):
                compile(source.replace("*o =", f"oops{number} ="), arch="sm_80")
        ptx = compile(source, arch="sm_80", cache_dir=tmp_path, target="ptx")
        return b"%d" % (1000 + number % 12) in ptx

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(work, range(48)))


SHARING = """
import os, resource, signal, sys
from pycudac.compiler import compile

def work(numbers):
    for number in numbers:
        source = "__global__ void k(int *o) { *o = %d; }" % number
        assert b"%d" % number in compile(source, arch="sm_80", cache_dir=sys.argv[1], target="ptx")

compile("", arch="sm_80", cache_dir=False)
children = []
for index in range(16):
    if (pid := os.fork()) == 0:
        numbers = [1000 + (index + step) % 6 for step in range(3)]
        if index % 4 == 0:  # the kernel kills it when an entry is half written
            numbers.append(2000 + index)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        work(numbers)
        os._exit(0)
    children.append(pid)
print(*(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children))
work([*range(1000, 1006), 2000, 2004])
"""


def test_sixteen_processes_share_a_cache_while_some_are_killed(tmp_path):
    # With no context the children may compile, and NVIDIA's compiler alone writes no other file.
    environment = {**os.environ, "PYCUDAC_DRIVER": "cuda"}
    command = [sys.executable, "-c", SHARING, tmp_path]
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    assert list(map(int, output.split())) == [-signal.SIGXFSZ, 0, 0, 0] * 4
    assert len(entries(tmp_path)) == 8
    assert len(list(tmp_path.glob("*.kernel.*"))) == 4
