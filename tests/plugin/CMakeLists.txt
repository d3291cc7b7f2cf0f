moebench_rank_tests(plugin RANKS 1 3 LIBRARIES moebench_benchmarks moebench_plugin)
add_subdirectory(program)

if(MOEBENCH_HAS_CUDA)
  # As a file it has a CUDA run-time of its own, as users' plug-ins do.
  add_library(cuda_plugin MODULE cuda/cuda_plugin.cu)
  moebench_compile_options(cuda_plugin)
  target_link_libraries(cuda_plugin PRIVATE moebench_plugin_header)
  target_compile_definitions(plugin_ranks_test PRIVATE CUDA_PLUGIN="$<TARGET_FILE:cuda_plugin>")
  add_dependencies(plugin_ranks_test cuda_plugin)
endif()

if(MOEBENCH_PYTHON)
  add_subdirectory(python)
endif()
