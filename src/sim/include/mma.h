#error "the simulator does not support tensor cores (mma.h)"
