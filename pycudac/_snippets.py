"""Writes the kernel around a user's elementwise statement, and judges what the statement does.

The judging is by words, and errs towards the plain loop, which suits any statement.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pycudac._dtype_registry import ScalarArg, VectorArg

Arguments = Sequence[ScalarArg | VectorArg]

THREADS = 256  # as in snippet.c

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?')
_THREAD_WORDS = re.compile(
    r"\b(?:threadIdx|blockIdx|blockDim|gridDim|tid|total_threads|cta_start"
    r"|__shared__|__syncthreads\w*|__shfl\w*|__ballot\w*|cooperative_groups)\b"
)
_LEAVES_OR_LOOPS = re.compile(r"\b(?:for|while|goto|return|break|static|volatile|asm)\b")
_BRANCHES = re.compile(r"\b(?:if|switch|continue)\b")
_MAY_SKIP = re.compile(r"[?#]|&&|\|\||\b(?:and|or|sizeof|decltype)\b")
_CHANGES_INDEX = re.compile(r"\bi\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*i\b")
_DEVICE_STATE = re.compile(r"\b(?:__constant__|__managed__|texture|surface)\b|__device__[^({;]*;")

_PLAIN = """
  size_t i;
  {loop_prep};
  for (i = cta_start + tid; i < n; i += total_threads) {{
    {operation};
  }}
  {after_loop};
"""

_RANGE = """
  long long i;
  {loop_prep};
  for (i = start + (long long)(cta_start + tid) * step; step < 0 ? i > stop : i < stop;
       i += (long long)total_threads * step) {{
    {operation};
  }}
  {after_loop};
"""

# With pointers that are aligned and apart, the compiler starts all of a thread's loads at once,
# and joins those of neighbouring elements into 16-byte accesses.
_UNROLLED = """
  {alignments}
  size_t unrolled_first_ = (size_t)blockIdx.x * {block_items};
  if (unrolled_first_ + {block_items} <= n) {{
    unrolled_first_ += threadIdx.x * {lanes};
    #pragma unroll
    for (int unrolled_k_ = 0; unrolled_k_ < {items}; unrolled_k_++) {{
      size_t i = unrolled_first_ + unrolled_k_ / {lanes} * {row_items} + unrolled_k_ % {lanes};
      {operation};
    }}
  }} else {{
    #pragma unroll 1
    for (size_t i = unrolled_first_ + threadIdx.x; i < n; i += {threads}) {{
      {operation};
    }}
  }}
"""

_THREAD_NAMES = """
  [[maybe_unused]] size_t tid = threadIdx.x;
  [[maybe_unused]] size_t total_threads = (size_t)gridDim.x * blockDim.x;
  [[maybe_unused]] size_t cta_start = (size_t)blockDim.x * blockIdx.x;"""


def _code_of(text: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", text)


def _named(text: str, name: str) -> str:
    """Makes the compiler's messages count lines within this part."""
    return f'\n#line 1 "{name}"\n{text}\n' if text else ""


@dataclass(frozen=True)
class Snippet:
    """A statement with its parameters and the code around it."""

    arguments: Arguments
    operation: str
    name: str
    preamble: str = ""
    loop_prep: str = ""
    after_loop: str = ""

    def _uses(self, argument: ScalarArg | VectorArg) -> tuple[int, int]:
        """How often the statement has `name[i]`, and `name` at all."""
        name = rf"(?<![\w.])(?<!->){re.escape(argument.name)}\b"
        code = _code_of(self.operation)
        return len(re.findall(rf"{name}\s*\[\s*i\s*\]", code)), len(re.findall(name, code))

    def sees_threads(self) -> bool:
        """Whether the result may depend on the shape of the grid."""
        around = self.loop_prep + self.after_loop
        return bool(
            around.strip() or _THREAD_WORDS.search(_code_of(self.preamble + "\n" + self.operation))
        )

    def _runs_once(self) -> bool:
        code = _code_of(self.operation)
        return not (
            self.sees_threads() or _LEAVES_OR_LOOPS.search(code) or _CHANGES_INDEX.search(code)
        )

    def roles(self) -> bytes:
        """The letters of snippet.c, which checks the size of an array surely indexed by `i`."""
        code = _code_of(self.operation)
        hidden = re.search(r"#\s*define", self.preamble) or re.search(r"&\s*\w+\s*\[", code)
        certain = self._runs_once() and not (
            hidden or _BRANCHES.search(code) or _MAY_SKIP.search(code)
        )
        return b"".join(
            b"s"
            if isinstance(argument, ScalarArg)
            else b"i"
            if certain and self._uses(argument)[0]
            else b"p"
            for argument in self.arguments
        )

    def unrolling(self) -> tuple[int, int]:
        """The neighbouring elements and all the elements of one thread; zeros for no unrolling."""
        # Each form is a module of its own, so they would not share the preamble's variables.
        if not self._runs_once() or _DEVICE_STATE.search(_code_of(self.preamble)):
            return 0, 0
        vectors = [argument for argument in self.arguments if isinstance(argument, VectorArg)]
        sizes = [vector.dtype.itemsize for vector in vectors]
        if (
            _BRANCHES.search(_code_of(self.operation))
            or any(16 % size for size in sizes if size)
            or any(indexed < used for indexed, used in map(self._uses, vectors))
        ):
            return 1, 4
        lanes = 16 // max(1, *sizes)
        return lanes, 2 * lanes

    def _source(self, parameters: list[str], body: str) -> str:
        declarations = ", ".join(parameters)
        # PyCUDA always has the complex header, but it takes time to compile.
        text = self.preamble + declarations + body
        includes = "#include <cuda_fp16.h>\n" * ("__half" in declarations)
        includes += "#include <pycuda-complex.hpp>\n" * bool(
            re.search(r"complex|pycuda|#\s*include", text)
        )
        return (
            f"{includes}{_named(self.preamble, 'preamble')}"
            f'\n#line 1 "arguments"\n'
            f'extern "C" __global__ void {self.name}({declarations})\n{{{body}}}\n'
        )

    def _declarations(self, pointer: str = "*") -> list[str]:
        return [
            f"{argument.ctype} {pointer}{argument.name}"
            if isinstance(argument, VectorArg)
            else argument.declarator()
            for argument in self.arguments
        ]

    def looping_source(self, use_range: bool) -> str:
        """PyCUDA's loop. The arguments end with `n`, or with `start`, `stop` and `step`."""
        body = (_RANGE if use_range else _PLAIN).format(
            operation=_named(self.operation, "operation"),
            loop_prep=_named(self.loop_prep, "loop_prep"),
            after_loop=_named(self.after_loop, "after_loop"),
        )
        return self._source(self._declarations(), _THREAD_NAMES + body)

    def unrolled_source(self) -> str:
        """The loop for large arrays that are aligned and apart. The arguments end with `n`."""
        lanes, items = self.unrolling()
        body = _UNROLLED.format(
            operation=_named(self.operation, "operation"),
            alignments=" ".join(
                f"{vector.name} = ({vector.ctype} *)__builtin_assume_aligned({vector.name}, 16);"
                for vector in self.arguments
                if isinstance(vector, VectorArg)
            ),
            lanes=lanes,
            items=items,
            threads=THREADS,
            row_items=THREADS * lanes,
            block_items=THREADS * items,
        )
        return self._source(self._declarations("*__restrict__ "), body)
