moebench_test_binary(flawed_moebench ${CMAKE_CURRENT_SOURCE_DIR} moebench_cli moebench_flawed_copy)
target_link_options(flawed_moebench PRIVATE LINKER:--wrap=clock_gettime)

include(${PROJECT_SOURCE_DIR}/cmake/python_tests.cmake)
list(APPEND MOEBENCH_MPI_ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} FLAWED_MOEBENCH=${CMAKE_CURRENT_BINARY_DIR}/flawed_moebench)
moebench_python_tests(program)
