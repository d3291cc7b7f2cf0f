# The kernels and the CUDA run-time are linked in and hidden, so the library can share a process with any other CUDA.
add_library(moebench_c SHARED)
add_library(moebench::c ALIAS moebench_c)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(moebench_c PRIVATE ${sources})
moebench_compile_options(moebench_c)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(moebench_c PROPERTIES EXPORT_NAME c SOVERSION 1 LINK_DEPENDS ${exports}
                                            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                            UNITY_BUILD ${MOEBENCH_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(moebench_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(moebench_c PRIVATE moebench_kernels)
target_link_options(moebench_c PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)

# What pip puts beside the Python files. pyproject.toml names the component.
install(TARGETS moebench_c LIBRARY DESTINATION moebench/native COMPONENT wheel EXCLUDE_FROM_ALL NAMELINK_SKIP)
