# shellcheck shell=bash
# The suites that build for other compilers, libraries and processors than this machine's.

# The least versions that docs/start/install.md names, where they are older than Debian 12's, which give the rest.
OLDEST_HEADERS=(fmt=8.1.1 nlohmann_json=3.10.5 tbb-devel=2021.5.0 tbb=2021.5.0 libcurl=7.81.0)

# Compiles the library and the command line. These packages cannot be installed together, so nothing is linked.
test_oldest() {
  install
  install g++-11
  from_conda_forge "$PWD/.envs/oldest-cmake" cmake=3.22
  from_conda_forge "$PWD/.envs/oldest" --no-deps "${OLDEST_HEADERS[@]}"
  CC=gcc-11 CXX=g++-11 .envs/oldest-cmake/bin/cmake --preset unoptimised -B build-oldest --log-level=ERROR \
    -DCMAKE_PREFIX_PATH="$PWD/.envs/oldest" -DCMAKE_CXX_FLAGS="-isystem '$PWD/.envs/oldest/include'" >/dev/null
  ninja -C build-oldest -t targets all | sed -n 's/^\(.*[.]o\): CXX_COMPILER.*/\1/p' | xargs ninja -C build-oldest -j "$JOBS"
  echo "It compiles with GCC 11, CMake 3.22 and ${OLDEST_HEADERS[*]}."
}

# Builds the library and the command line with conda-forge's newest compiler and libraries. The wheel's suite runs the
# tests on those libraries.
test_newest() (
  from_conda_forge "$PWD/.envs/newest" gcc gxx "${CONDA_PACKAGES[@]}"
  use_conda_environment "$PWD/.envs/newest"
  cmake --preset unoptimised -B build-newest --log-level=WARNING -DGRIDSTREAM_WERROR="${GRIDSTREAM_WERROR:-OFF}" >/dev/null
  cmake --build build-newest --parallel "$JOBS"
  build-newest/gridstream --version
  "$CXX" --version | sed -n 1p
)

# The README's commands, and then pip, on the route that needs no root. It takes a copy of the checkout, since one
# checkout has one route.
test_conda() (
  rm -rf build-conda && mkdir build-conda
  git ls-files -z | xargs -0 cp --parents -t build-conda
  cd build-conda || exit
  export GRIDSTREAM_PACKAGES=conda
  ./dev demo
  ./dev test
  env PATH="$PWD/.envs/conda/bin:$PATH" pip install -q . -C cmake.define.GRIDSTREAM_ALL_GPUS=OFF
  .envs/conda/bin/python -c 'import gridstream; print(next(iter(gridstream.open("data").stream())))'
)

# Debian's arm64 libraries, unpacked into .envs/arm.
make_arm_sysroot() {
  [[ ! -e .envs/arm/complete ]] || return 0
  echo "Unpacking Debian's libraries for arm64 into .envs/arm" >&2
  local root=$PWD/.envs/arm link
  rm -rf "$root" && mkdir -p "$root"
  # shellcheck source=/dev/null
  quietly mmdebstrap --variant=extract --arch=arm64 --include="libstdc++6 ${DEBIAN_LIBRARIES[*]}" \
    "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$root"
  # Links to /lib would lead out of that folder.
  find "$root/lib" "$root/usr/lib" -type l -lname '/*' | while read -r link; do
    ln -sfrn "$root$(readlink "$link")" "$link"
  done
  sed -i "s,\([\";]\)/usr/,\1$root/usr/,g" "$root"/usr/lib/*/cmake/netCDF/netCDFTargets*.cmake # So would these paths.
  touch "$root/complete"
}

# Under qemu: the C++ tests that start no other program, and then jobs whose samples must equal this machine's.
test_arm() {
  install g++-aarch64-linux-gnu qemu-user mmdebstrap
  make_test_env
  make_arm_sysroot
  build release gridstream_cli
  build arm gridstream_tests
  local emulator=(qemu-aarch64 -L "$PWD/.envs/arm")
  seq 0 $((JOBS - 1)) | xargs -P "$JOBS" -I SHARD env GTEST_TOTAL_SHARDS="$JOBS" GTEST_SHARD_INDEX=SHARD \
    "${emulator[@]}" build-arm/tests/gridstream_tests --gtest_brief=1 --gtest_filter='-Cli.*:*Forked*'
  GRIDSTREAM_ON_ARM=$(printf '%q ' "${emulator[@]}" "$PWD/build-arm/gridstream") in_env test pytest -q -n "$JOBS" tests/arm
}
