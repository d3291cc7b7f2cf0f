include(${PROJECT_SOURCE_DIR}/cmake/python_tests.cmake)

if(NOT MOEBENCH_HAS_CUDA)
  return()
endif()
list(APPEND MOEBENCH_MPI_ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/python MOEBENCH_BUILD=${PROJECT_BINARY_DIR}
     CMAKE=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER})
moebench_python_tests(python)

get_directory_property(gpu_tests TESTS)
list(FILTER gpu_tests INCLUDE REGEX "\\.gpu_")
if(gpu_tests)
  set_tests_properties(${gpu_tests} PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
endif()
