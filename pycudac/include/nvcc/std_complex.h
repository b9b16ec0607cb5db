// <complex>. Under nvcc, kernels can copy a std::complex and, with an option, read its parts.
#pragma once

#include <nvcc/stdint.h>
#include <pycuda-complex.hpp>

namespace std
{
using pycuda::complex;
using pycuda::imag;
using pycuda::real;
} // namespace std
