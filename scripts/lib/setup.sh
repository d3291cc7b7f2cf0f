# shellcheck shell=bash
# Installs what is missing and builds. Everything here prints to standard error, which keeps `--json -` clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { echo "moebench: $*" >&2; }
has_command() { command -v "$1" >/dev/null; }

# Asks the compiler, not dpkg, so that libraries from conda or environment modules count.
has_header() {
  local prefix prefixes flags
  read -ra flags <<<"${CXXFLAGS-}"
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH-}:${CONDA_PREFIX-}:${2-}"
  for prefix in "${prefixes[@]}"; do
    [[ -z $prefix ]] || flags+=("-I$prefix/include")
  done
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" "${flags[@]}" -E -x c++ - &>/dev/null
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif [[ -t 0 ]]; then
    sudo "$@"
  else
    sudo -n "$@"
  fi
}

install_packages() {
  (($#)) || return 0
  if has_command apt-get && { ((EUID == 0)) || has_command sudo; }; then
    say "installing $*"
    # One unreachable source fails the update, though the others may hold all that we need.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2 && return 0
  fi
  say "these Debian or Ubuntu packages are missing and could not be installed: $*"
  say "install them as root, or use environment.yml, which needs no root (see docs/install.md)"
  exit 4
}

find_nvcc() {
  local candidate
  for candidate in "${CUDACXX-}" nvcc "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"; do
    command -v "$candidate" && return 0
  done
  return 1
}

missing_build_packages() {
  local nvcc toolkit
  has_command "${CXX:-c++}" || echo g++
  has_command cmake || echo cmake
  has_command ninja || echo ninja-build
  has_command mpirun || has_command mpiexec || echo openmpi-bin
  has_command mpicxx || echo libopenmpi-dev
  has_header CLI/CLI.hpp || echo libcli11-dev
  has_header nlohmann/json.hpp || echo nlohmann-json3-dev
  has_header fmt/core.h || echo libfmt-dev
  has_header rapidjson/reader.h || echo rapidjson-dev
  has_header boost/token_functions.hpp || echo libboost-dev
  has_header dlpack/dlpack.h || echo libdlpack-dev
  has_header gtest/gtest.h || echo libgtest-dev
  has_header gmock/gmock.h || echo libgmock-dev
  if [[ ${MOEBENCH_PRESET-} != cpu ]] && nvcc=$(find_nvcc); then
    toolkit=$(dirname "$(dirname "$(readlink -f "$nvcc")")")
    has_header nccl.h "${NCCL_ROOT-}:$toolkit" || echo libnccl-dev
  fi
}

install_build_packages() {
  local packages
  mapfile -t packages < <(missing_build_packages)
  install_packages "${packages[@]}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return 0
  echo "$output" >&2
  return 1
}

# configure PRESET FOLDER
configure() {
  local cache=$2/CMakeCache.txt options=() nvcc
  if [[ ! -f $cache ]]; then
    options+=(-G Ninja)
    if has_command ccache; then
      options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache)
    fi
  elif grep -q '^CMAKE_CUDA_COMPILER:.*NOTFOUND' "$cache"; then
    options+=(-UCMAKE_CUDA_COMPILER) # the toolkit may have been installed since
  fi
  nvcc=$(find_nvcc) || true
  quietly env ${nvcc:+"CUDACXX=$nvcc"} cmake -S "$root" -B "$2" --preset "$1" "${options[@]}"
}

build_jobs() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"; }

# set_up_and_build TARGET leaves the binary at build/moebench.
set_up_and_build() {
  install_build_packages
  find_nvcc >/dev/null || say "no CUDA Toolkit found: building a CPU-only binary"
  configure "${MOEBENCH_PRESET:-release}" "$root/build" || exit 4
  cmake --build "$root/build" --parallel "$(build_jobs)" --target "$1" >&2 || exit 4
}
