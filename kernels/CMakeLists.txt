file(GLOB sources CONFIGURE_DEPENDS */*.cu */*.cpp)
list(FILTER sources EXCLUDE REGEX "/c_api/[^/]*$")
add_library(moebench_kernels STATIC ${sources})
add_library(moebench::kernels ALIAS moebench_kernels)
moebench_compile_options(moebench_kernels)
# Position-independent, so that it can be linked into a shared library such as a Python extension.
set_target_properties(moebench_kernels PROPERTIES EXPORT_NAME kernels POSITION_INDEPENDENT_CODE ON)
target_include_directories(moebench_kernels PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                   $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/deprecated>)
target_compile_features(moebench_kernels INTERFACE cxx_std_17)
target_link_libraries(moebench_kernels PUBLIC CUDA::cudart_static)

add_subdirectory(c_api)
