# shellcheck shell=bash
# The portable wheel. It is built from conda-forge's packages on any machine, with no root and no container.

# The C library of RHEL 8, the first Python with the stable ABI that nanobind needs, the last CUDA for V100s, and the
# newest GCC that this CUDA accepts.
WHEEL_PINS=(sysroot_linux-64=2.28 python=3.12 cuda-version=12.9 gcc=14 gxx=14 cuda-nvcc-impl cuda-nvtx-dev
  cuda-cuobjdump)

make_wheel_env() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "The wheel is built for x86-64 only. On this machine, install from source: see docs/start/install.md" >&2
    exit 2
  fi
  from_conda_forge "$PWD/.envs/wheel" "${CONDA_PACKAGES[@]}" "${WHEEL_PINS[@]}"
  add_group wheel wheel
}

# Where the wheel is tried: a later Python than it was built for.
make_user_env() {
  from_conda_forge "$PWD/.envs/user" python=3.13 pip numpy pytorch-cpu
}

use_wheel_environment() {
  make_wheel_env
  local environment
  environment=$(realpath .envs/wheel)
  use_conda_environment "$environment"
  export CUDACXX=$environment/bin/nvcc CUDAHOSTCXX=$CXX
  # An active environment, or a cluster's modules, would bring in other flags and libraries.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_ARGS CUDAARCHS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH \
    LD_LIBRARY_PATH CUDA_PATH
}

# Leaves the wheel in build-wheel/portable, and the build in build-wheel. In a subshell, to keep its compilers to itself.
build_wheel() (
  use_wheel_environment
  rm -rf build-wheel/plain
  CMAKE_BUILD_PARALLEL_LEVEL=$JOBS python -m pip wheel -q . --no-deps --no-build-isolation -w build-wheel/plain \
    -C build-dir=build-wheel -C cmake.define.GRIDSTREAM_GRIB=ON -C cmake.define.GRIDSTREAM_CUDA=ON \
    -C cmake.define.CMAKE_FIND_USE_PACKAGE_ROOT_PATH=OFF -C cmake.define.HDF5_ROOT="$CMAKE_PREFIX_PATH" \
    -C cmake.define.GRIDSTREAM_WERROR="${GRIDSTREAM_WERROR:-OFF}"

  # Making it portable takes a minute, so that is done only when a file in it, a script or a library has changed.
  local stamp=build-wheel/portable/made_from sources
  sources=$({ python -m zipfile -e build-wheel/plain/*.whl build-wheel/plain/files &&
    cat build-wheel/plain/files/*.dist-info/RECORD scripts/wheel/*.py .envs/wheel/conda-meta/history; } | sha256sum)
  [[ -e $stamp && $(<"$stamp") == "$sources" ]] && return
  rm -rf build-wheel/portable
  python scripts/wheel/make_portable.py build-wheel/plain/*.whl build-wheel/portable
  echo "$sources" >"$stamp"
)

# build_beside_wheel TARGET...: builds tests or benchmarks from the very objects of the last wheel.
build_beside_wheel() (
  use_wheel_environment
  cmake -B build-wheel --log-level=WARNING -DGRIDSTREAM_TESTS=ON >/dev/null
  cmake --build build-wheel --parallel "$JOBS" --target "$@"
)
