"""What `import pycuda` finds in a child of `python -m pycudac run`: it installs the alias."""

import sys

del sys.modules[__name__]

import pycudac.compat  # noqa: E402, F401
