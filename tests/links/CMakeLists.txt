moebench_rank_tests(links RANKS 2 GPU_RANKS 4/2 LIBRARIES moebench_links)
