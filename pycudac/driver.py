"""PyCUDA's `driver` module: devices, contexts, streams, memory and copies."""
