add_library(planted_plugin MODULE planted_plugin.cpp)
moebench_compile_options(planted_plugin)
target_link_libraries(planted_plugin PRIVATE moebench_plugin_header MPI::MPI_CXX)

include(${PROJECT_SOURCE_DIR}/cmake/python_tests.cmake)
list(APPEND MOEBENCH_MPI_ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} CMAKE=${CMAKE_COMMAND} BUILD=${PROJECT_BINARY_DIR}
     PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/results:${PROJECT_SOURCE_DIR}/tests/harness/program
     PLANTED_PLUGIN=$<TARGET_FILE:planted_plugin> CXX=${CMAKE_CXX_COMPILER} DLPACK_INCLUDE_DIR=${DLPACK_INCLUDE_DIR})
moebench_python_tests(plugin)
