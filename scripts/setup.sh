# shellcheck shell=bash
# How ./dev gets system packages, and the Python environments under .envs/.

BUILD_PACKAGES=(g++ ccache cmake ninja-build pkg-config libnetcdf-dev libhdf5-dev libtbb-dev libcxxopts-dev libfmt-dev
  libtomlplusplus-dev nlohmann-json3-dev libcereal-dev libhwy-dev libdeflate-dev libzstd-dev libblosc-dev
  liblz4-dev libisal-dev libxxhash-dev libpng-dev libstb-dev libcurl4-openssl-dev libpugixml-dev libgtest-dev
  libeccodes-dev libaec-dev)

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output" >&2
  return 1
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
  quietly micromamba create -y -p "$1" -c conda-forge "${@:2}"
}

install() {
  (($#)) || set -- "${BUILD_PACKAGES[@]}"
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so install your system's equivalents of: $*" >&2
    echo "The plain build is: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build && ctest --test-dir build" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  quietly "${as_root[@]}" apt-get update -qq
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# add_group ENVIRONMENT GROUP: installs a dependency group of pyproject.toml, unless that is done.
add_group() {
  local python=.envs/$1/bin/python stamp=.envs/$1/$2.installed
  cmp -s pyproject.toml "$stamp" && return
  echo "Installing the Python packages of group '$2' into .envs/$1" >&2
  "$python" -m pip install -q 'pip>=25.1' uv
  # uv is several times quicker, but does not read pip's settings for mirrors.
  "$python" -m uv pip install -q --python "$python" --group "$2" || "$python" -m pip install -q --group "$2"
  cp pyproject.toml "$stamp"
}

make_test_env() {
  install python3-dev python3-venv
  [[ -x .envs/test/bin/pip ]] || "$(PATH=/usr/bin:$PATH command -v python3)" -m venv .envs/test
  add_group test test
}

# make_torch_env GROUP. It has the test environment's version of Python, so that one build of the module serves both.
make_torch_env() {
  if [[ ! -x .envs/torch/bin/pip ]] && command -v micromamba >/dev/null; then
    local version
    version=$(.envs/test/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    echo "Installing PyTorch for the CPU, and Julia, into .envs/torch" >&2
    from_conda_forge "$PWD/.envs/torch" "python=$version" pip pytorch-cpu torchvision julia
  elif [[ ! -x .envs/torch/bin/pip ]]; then
    echo "Without micromamba, PyTorch comes from PyPI, and the Julia recipe needs julia on your PATH" >&2
    .envs/test/bin/python -m venv .envs/torch
  fi
  add_group torch "$1"
}

# anemoi-datasets needs Zarr 2. So it lies in an environment on top of the one with PyTorch, which has Zarr 3.
make_anemoi_env() {
  if [[ ! -x .envs/anemoi/bin/pip ]]; then
    .envs/torch/bin/python -m venv .envs/anemoi
    local packages='import sysconfig; print(sysconfig.get_path("purelib"))'
    .envs/torch/bin/python -c "$packages" >"$(.envs/anemoi/bin/python -c "$packages")/torch_environment.pth"
  fi
  add_group anemoi anemoi
}
