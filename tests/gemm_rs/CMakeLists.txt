moebench_rank_tests(gemm_rs RANKS 1 3 4/2 GPU_RANKS 2 8 LIBRARIES moebench_gemm_rs)
