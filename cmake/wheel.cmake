# What `pip install .` builds, and puts beside the Python files. pyproject.toml names the target and the component.
add_custom_target(wheel)

# moebench_add_to_wheel(TARGET) puts a program or a shared library into the package's folder native/.
function(moebench_add_to_wheel target)
  add_dependencies(wheel ${target})
  install(TARGETS ${target}
          RUNTIME DESTINATION moebench/native COMPONENT wheel EXCLUDE_FROM_ALL
          LIBRARY DESTINATION moebench/native COMPONENT wheel EXCLUDE_FROM_ALL NAMELINK_SKIP)
endfunction()

if(MOEBENCH_HAS_CUDA)
  moebench_add_to_wheel(moebench_c)
endif()
