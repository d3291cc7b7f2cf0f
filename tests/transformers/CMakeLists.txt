include(${PROJECT_SOURCE_DIR}/cmake/python_tests.cmake)

add_executable(oracle_block)
moebench_add_sources(oracle_block ${CMAKE_CURRENT_SOURCE_DIR} moebench_pch)
target_compile_options(oracle_block PRIVATE $<$<BOOL:${MOEBENCH_PYTHON}>:-fPIC>)  # as its precompiled header is
target_link_libraries(oracle_block PRIVATE moebench_layer)

list(APPEND MOEBENCH_MPI_ENVIRONMENT ORACLE_BLOCK=${CMAKE_CURRENT_BINARY_DIR}/oracle_block)
moebench_python_tests(transformers)
