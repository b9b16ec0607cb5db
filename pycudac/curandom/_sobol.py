"""PyCUDA's quasirandom generators. Each of an object's generators is one Sobol dimension."""

from math import gcd
from typing import ClassVar

from pycudac._core import GPUArray
from pycudac.curandom import _library
from pycudac.curandom._arguments import unsigned
from pycudac.curandom._base import CurandGenerator
from pycudac.curandom._library import direction_vector_set

# Divides the default number of dimensions, and is a whole number of warps.
_GENERATORS_PER_BLOCK = 160


class _SobolGenerator(CurandGenerator):
    _traits: ClassVar[tuple[str, ...]] = ("SOBOL",)
    _directions: ClassVar[direction_vector_set]

    def __init__(self, dir_vector: GPUArray | None = None, offset: int = 0) -> None:
        self._start(self._checked_vectors(dir_vector), None, offset)

    def _is_words(self, array: object, ndim: int) -> bool:
        return (
            isinstance(array, GPUArray)
            and array.dtype.kind in "iu"
            and array.dtype.itemsize * 8 == self.generator_bits
            and array.ndim == ndim
            and array.size > 0
        )

    def _checked_vectors(self, vectors: GPUArray | None) -> GPUArray:
        bits = self.generator_bits
        if vectors is None:
            return _library.generate_direction_vectors(_library.SOBOL_DIMENSIONS, self._directions)
        if not self._is_words(vectors, 2) or vectors.shape[1] != bits:
            raise TypeError(
                f"dir_vector must be a uint{bits} GPUArray of shape (dimensions, {bits}), as "
                f"generate_direction_vectors(dimensions, {self._directions.name}) gives"
            )
        return vectors.copy("C")

    def _start(self, vectors: GPUArray, scramble: GPUArray | None, offset: int) -> None:
        offset = unsigned(offset, "offset", self.generator_bits)
        per_block = gcd(len(vectors), _GENERATORS_PER_BLOCK)
        super().__init__(len(vectors) // per_block, per_block)
        self._prepare(vectors, scramble, offset)


class _ScrambledSobolGenerator(_SobolGenerator):
    _traits = ("SOBOL", "SCRAMBLED")

    def __init__(
        self,
        dir_vector: GPUArray | None = None,
        scramble_vector: GPUArray | None = None,
        offset: int = 0,
    ) -> None:
        vectors, bits = self._checked_vectors(dir_vector), self.generator_bits
        if scramble_vector is None:
            scramble_vector = (
                _library.generate_scramble_constants32(len(vectors))
                if bits == 32
                else _library.generate_scramble_constants64(len(vectors))
            )
        if not self._is_words(scramble_vector, 1) or len(scramble_vector) != len(vectors):
            raise TypeError(
                f"scramble_vector must be a uint{bits} GPUArray of shape ({len(vectors)},), with "
                "an element for each row of dir_vector"
            )
        self._start(vectors, scramble_vector.copy(), offset)


class Sobol32RandomNumberGenerator(_SobolGenerator):
    """A Sobol sequence of 2**32 points, starting at point `offset`.

    It has a dimension for each row of `dir_vector`, or by default 20,000. An array of shape
    (n, dimensions) gets the next n points.
    """

    state_type = "curandStateSobol32"
    _directions = direction_vector_set.VECTOR_32


class Sobol64RandomNumberGenerator(_SobolGenerator):
    """Like `Sobol32RandomNumberGenerator`, with 2**64 points."""

    state_type = "curandStateSobol64"
    generator_bits = 64
    _directions = direction_vector_set.VECTOR_64


class ScrambledSobol32RandomNumberGenerator(_ScrambledSobolGenerator):
    """Like `Sobol32RandomNumberGenerator`, with a constant that scrambles each dimension."""

    state_type = "curandStateScrambledSobol32"
    _directions = direction_vector_set.SCRAMBLED_VECTOR_32


class ScrambledSobol64RandomNumberGenerator(_ScrambledSobolGenerator):
    """Like `ScrambledSobol32RandomNumberGenerator`, with 2**64 points."""

    state_type = "curandStateScrambledSobol64"
    generator_bits = 64
    _directions = direction_vector_set.SCRAMBLED_VECTOR_64
