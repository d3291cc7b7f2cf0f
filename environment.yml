# Everything that building moebench needs, without root. Only the NVIDIA driver comes from the host.
name: moebench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake >=3.22
  - ninja
  - gxx_linux-64 13.*
  - cuda-version 12.*
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-driver-dev
  - cuda-nvtx-dev
  - cuda-profiler-api
  - libcublas-dev
  - nccl
  - openmpi
  - cli11
  - nlohmann_json
  - rapidjson
  - libboost-headers
  - dlpack
  - fmt
  - gtest
  - gmock
