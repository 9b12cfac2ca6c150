# All that the build needs, from conda-forge, with no root:
#   conda env create -f environment.yml && conda activate gridstream && pip install .
# For GPUs, have an nvcc on the PATH. GCC 12 is the compiler that every CUDA from 12.0 on accepts.
name: gridstream
channels:
  - conda-forge
  - nodefaults
dependencies:
  # PyTorch and ecCodes follow a new Python only after some months.
  - python>=3.11,<3.14
  - pip
  - gcc=12
  - gxx=12
  - cmake>=3.22
  - ninja
  - pkg-config
  - ccache
  - blosc
  - cereal
  - cxxopts>=3
  - eccodes>=2.28
  - fmt>=8.1
  - gtest
  - hdf5>=1.10.8
  - isa-l
  - libaec
  - libcurl>=7.81
  - libdeflate
  - libhwy
  - libnetcdf
  - libpng
  - lz4-c
  - nanoflann
  - nlohmann_json>=3.10.5
  - openssl
  - proj>=9.1
  - pugixml
  - tbb-devel>=2021.5
  - tomlplusplus>=3
  - utfcpp
  - xxhash
  - zlib
  - zstd
