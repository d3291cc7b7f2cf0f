# A module is a folder. Its .cpp files are always built; those under gpu/ only with CUDA.

function(moebench_compile_options target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
    "$<$<COMPILE_LANGUAGE:CXX>:-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=-Wall>")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    # When optimising, GCC 12 reports an overlap in `"text" + std::string` that cannot happen (its bug 105329).
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  endif()
  if(MOEBENCH_WERROR)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                                             "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
  endif()
  if(MOEBENCH_SANITIZE)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${MOEBENCH_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
    target_link_options(${target} PUBLIC -fsanitize=${MOEBENCH_SANITIZE})
  endif()
endfunction()

# moebench_precompile(TARGET [headers...]) precompiles the costliest standard headers and those given. Ours stay out, so
# that a file which forgets one of them does not compile.
function(moebench_precompile target)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${source})
  moebench_compile_options(${target})
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory>
                                              <optional> <string> <variant> <vector> ${ARGN})
endfunction()

if(MOEBENCH_PCH)
  moebench_precompile(moebench_pch)
  set_target_properties(moebench_pch PROPERTIES POSITION_INDEPENDENT_CODE ${MOEBENCH_PYTHON})
endif()

function(moebench_add_sources target folder pch)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(MOEBENCH_HAS_CUDA)
    file(GLOB gpu_sources CONFIGURE_DEPENDS ${folder}/gpu/*.cpp)
    file(GLOB cuda_sources CONFIGURE_DEPENDS ${folder}/gpu/*.cu)
    set_source_files_properties(${cuda_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
    list(APPEND sources ${gpu_sources} ${cuda_sources})
  endif()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MOEBENCH_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(MOEBENCH_PCH)
    target_precompile_headers(${target} REUSE_FROM ${pch})
  endif()
  moebench_compile_options(${target})
endfunction()

# moebench_module(NAME [libraries...]) builds the current folder as the library moebench_NAME.
function(moebench_module name)
  add_library(moebench_${name} STATIC)
  set_target_properties(moebench_${name} PROPERTIES POSITION_INDEPENDENT_CODE ${MOEBENCH_PYTHON})
  moebench_add_sources(moebench_${name} ${CMAKE_CURRENT_SOURCE_DIR} moebench_pch)
  target_include_directories(moebench_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(moebench_${name} PUBLIC ${ARGN})
endfunction()

# Adds every folder below the current one that has a CMakeLists.txt.
function(moebench_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
