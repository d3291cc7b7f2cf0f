cmake_minimum_required(VERSION 3.22)
project(moebench VERSION 0.1.0 DESCRIPTION "Benchmarks for the building blocks of Mixture-of-Experts layers" LANGUAGES CXX)

set(MOEBENCH_CUDA AUTO CACHE STRING "Build the GPU variants: ON, OFF, or AUTO (when nvcc is found)")
set(MOEBENCH_SANITIZE "" CACHE STRING "Sanitizers for the host code, as -fsanitize takes them")
option(MOEBENCH_TESTS "Build the tests" ON)
option(MOEBENCH_WERROR "Treat compiler warnings as errors" OFF)
option(MOEBENCH_UNITY "Compile each module's host code as one unit, which is several times faster" ON)
option(MOEBENCH_PCH "Precompile the headers of the standard library and GoogleTest" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/cuda.cmake)
include(cmake/modules.cmake)

if(MOEBENCH_HAS_CUDA)
  add_subdirectory(kernels)
endif()
if(SKBUILD)
  return()  # pip builds only the C API, which needs none of the program's libraries
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
# The CMake packages of RapidJSON, Boost and DLPack differ between distributions, and we use only their headers.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/token_functions.hpp REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  # We take fmt::format from fmt/core.h, which is the light header in the versions that distributions ship.
  target_compile_definitions(fmt::fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

add_subdirectory(src)
if(MOEBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/install.cmake)
