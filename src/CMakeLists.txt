moebench_add_folders()

add_executable(moebench main.cpp)
moebench_compile_options(moebench)
target_link_libraries(moebench PRIVATE moebench_cli)
set_target_properties(moebench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(MOEBENCH_PYTHON)
  add_dependencies(moebench moebench_program)  # so that scripts/peers never runs an older program
endif()
