# A project of its own, built against an installed moebench. docs/plugins.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(plugin_example LANGUAGES C)

find_package(moebench 0.1 REQUIRED COMPONENTS plugin)
find_package(MPI REQUIRED COMPONENTS C)

add_library(ring MODULE ring.c)
target_link_libraries(ring PRIVATE moebench::plugin MPI::MPI_C)
