#!/usr/bin/env bash
# Compiles the CUDA code with the oldest toolkit that docs/start/install.md names, which it takes from conda-forge.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh
version=12.0
toolkit=$PWD/.envs/cuda-$version
nvtx=$PWD/.envs/nvtx

from_conda_forge "$toolkit" cuda-nvcc-impl "cuda-version=$version"
# NVTX is only headers, and not every mirror has those of that toolkit.
from_conda_forge "$nvtx" 'cuda-nvtx-dev<12.5'
"$toolkit/bin/nvcc" --version | grep -F "release $version"
headers=("$toolkit"/targets/*/include "$nvtx"/targets/*/include)
flags=(-std=c++20 -I. -Icore/include -isystem "${headers[0]}" -isystem "${headers[1]}")

# For the V100, which later toolkits have dropped.
"$toolkit/bin/nvcc" "${flags[@]}" -fmad=false -Xptxas=-warn-spills,-warn-lmem-usage,-Werror -arch=sm_70 \
  -c gpu/cuda/kernel.cu -o /dev/null
g++ "${flags[@]}" -fsyntax-only gpu/cuda/*.cpp
