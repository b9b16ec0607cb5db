"""Heat spreading through a plate. The steps are recorded once as a graph, then replayed."""

import numpy as np

import pycudac

STEPS_PER_GRAPH = 10
REPLAYS = 10


def step(u):
    """Works on a NumPy array and on a GPUArray alike."""
    u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


plate = np.zeros((64, 64), np.float32)
plate[0] = 100
plate_gpu = pycudac.to_gpu(plate)

# Nothing runs here: the launches are only recorded.
with pycudac.capture() as graph:
    for _ in range(STEPS_PER_GRAPH):
        step(plate_gpu)
for _ in range(REPLAYS):
    graph.launch()

for _ in range(STEPS_PER_GRAPH * REPLAYS):
    step(plate)
np.testing.assert_allclose(plate_gpu.get(), plate, rtol=1e-5, atol=1e-6)
print(f"after {STEPS_PER_GRAPH * REPLAYS} steps, 5 cells from the hot edge: {plate[5, 32]:.1f}")
