#!/usr/bin/env bash
# Compiles the CUDA code with the oldest toolkit that docs/gpu.md names, which it takes from conda-forge.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
version=12.0
toolkit=$PWD/.envs/cuda-$version

if [[ ! -x $toolkit/bin/nvcc ]]; then
  micromamba create -q -y -p "$toolkit" -c conda-forge cuda-nvcc-impl cuda-nvtx-dev "cuda-version=$version" >&2
fi
"$toolkit/bin/nvcc" --version | grep -F "release $version"
headers=("$toolkit"/targets/*/include)
flags=(-std=c++20 -I. -Icore/include -isystem "${headers[0]}")

# For the V100, which later toolkits have dropped.
"$toolkit/bin/nvcc" "${flags[@]}" -fmad=false -Xptxas=-warn-spills,-warn-lmem-usage,-Werror -arch=sm_70 \
  -c gpu/cuda/kernel.cu -o /dev/null
g++ "${flags[@]}" -fsyntax-only gpu/cuda/*.cpp
