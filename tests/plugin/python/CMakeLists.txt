include(${PROJECT_SOURCE_DIR}/cmake/python_tests.cmake)
set(folders ${PROJECT_SOURCE_DIR}/tests/results ${PROJECT_SOURCE_DIR}/tests/harness/program ${PROJECT_SOURCE_DIR}/python)
list(JOIN folders : python_path)
list(APPEND MOEBENCH_MPI_ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} MOEBENCH_BUILD=${PROJECT_BINARY_DIR}
     GLOO_SOCKET_IFNAME=lo PYTHONPATH=${python_path}
     CXX=${CMAKE_CXX_COMPILER} DLPACK_INCLUDE_DIR=${DLPACK_INCLUDE_DIR})
moebench_python_tests(plugin)
if(TEST plugin.gpu_torch)
  set_tests_properties(plugin.gpu_torch PROPERTIES LABELS gpu RESOURCE_LOCK gpu)
endif()
