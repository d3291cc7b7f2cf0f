# What `cmake --install` and CPack deliver: the program, its manual, and a CMake package of the kernels and the plug-ins' header.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(TARGET moebench)
  # MPI often lies outside the loader's search path.
  set_target_properties(moebench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS moebench)
endif()
install(PROGRAMS scripts/with-mps TYPE BIN RENAME moebench-with-mps)
install(DIRECTORY configs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/moebench FILES_MATCHING PATTERN "*.json")
install(FILES LICENSE README.md TYPE DOC COMPONENT manual)
install(DIRECTORY docs examples TYPE DOC COMPONENT manual)

# The component `plugin` is all that a plug-in is built against.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/moebench)
install(DIRECTORY include/moebench TYPE INCLUDE COMPONENT plugin)
configure_package_config_file(cmake/moebench-config.cmake.in moebench-config.cmake INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(moebench-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/moebench-config.cmake ${PROJECT_BINARY_DIR}/moebench-config-version.cmake
        DESTINATION ${package_folder} COMPONENT plugin)

if(MOEBENCH_HAS_CUDA)
  install(TARGETS moebench_kernels EXPORT moebench-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/moebench)
  include(kernels/headers.cmake)
  set(include_folder ${CMAKE_INSTALL_INCLUDEDIR}/moebench)
  add_dependencies(moebench moebench_c)  # so that a tree in which only the program was built can be installed
  install(TARGETS moebench_c EXPORT moebench-targets COMPONENT c_api INCLUDES DESTINATION ${include_folder})
  install(FILES kernels/c_api/moebench_c.h DESTINATION ${include_folder} COMPONENT c_api)
  foreach(header IN LISTS MOEBENCH_PUBLIC_HEADERS MOEBENCH_FORWARDED_HEADERS)
    get_filename_component(folder ${header} DIRECTORY)
    install(FILES kernels/${header} DESTINATION ${include_folder}/kernels/${folder})
  endforeach()
  install(DIRECTORY kernels/deprecated/kernels DESTINATION ${include_folder})
  install(EXPORT moebench-targets NAMESPACE moebench:: DESTINATION ${package_folder})
  set(flavour cuda${CUDAToolkit_VERSION_MAJOR})
  # Only the benchmarks load these. The second name of cuBLAS is Debian's own.
  set(recommended ", libnccl2, libcublas-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR}"
                  " | libcublas${CUDAToolkit_VERSION_MAJOR}")
else()
  set(flavour cpu)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME moebench-${PROJECT_VERSION}-${flavour}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The moebench project")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(CONCAT CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin ${recommended})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdlpack-dev) # for building plug-ins
include(CPack)
