"""CUDA kernels and GPU arrays for Python, with the API of PyCUDA."""
