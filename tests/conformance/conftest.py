# PyCUDA's suite has a runner of its own: run.py.
collect_ignore = ["downloads"]
