add_subdirectory(parser)

# The commit is looked up at every build, so that results never name a stale one.
set(version_file ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(moebench_version BYPRODUCTS ${version_file}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${version_file}
          -P ${PROJECT_SOURCE_DIR}/cmake/write_version.cmake)

moebench_module(cli moebench_parser moebench_benchmarks moebench_advise moebench_compare moebench_estimate
                moebench_export moebench_models moebench_plan moebench_plugin moebench_report)
target_sources(moebench_cli PRIVATE ${version_file})
set_source_files_properties(${version_file} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(moebench_cli moebench_version)

if(MOEBENCH_PYTHON)
  add_subdirectory(python)
endif()
