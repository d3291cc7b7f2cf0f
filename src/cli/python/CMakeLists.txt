# The symbols of the static libraries are hidden, so that the CUDA run-time in here stays apart from PyTorch's.
add_library(moebench_program MODULE entry.cpp)
moebench_compile_options(moebench_program)
target_link_libraries(moebench_program PRIVATE moebench_cli)
target_link_options(moebench_program PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(moebench_program PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                  CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS moebench_program LIBRARY DESTINATION moebench/native COMPONENT wheel EXCLUDE_FROM_ALL)
