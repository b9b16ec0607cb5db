#error "the simulator does not support bfloat16 (cuda_bf16.h)"
