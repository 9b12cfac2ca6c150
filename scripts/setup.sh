# shellcheck shell=bash
# How ./dev gets compilers, libraries and programs, and the Python environments under .envs/.
#
# There are two routes. "apt" installs Debian's packages, and needs root. "conda" installs environment.yml from
# conda-forge into .envs/conda, or uses the active environment if that was made from it. $GRIDSTREAM_PACKAGES chooses.

DEBIAN_TOOLS=(g++ ccache cmake ninja-build pkg-config python3-dev python3-venv)
DEBIAN_LIBRARIES=(libnetcdf-dev libhdf5-dev libtbb-dev libcxxopts-dev libfmt-dev libtomlplusplus-dev nlohmann-json3-dev
  libcereal-dev libhwy-dev libdeflate-dev libzstd-dev libblosc-dev liblz4-dev libisal-dev libxxhash-dev libpng-dev
  libcurl4-openssl-dev libssl-dev libpugixml-dev libgtest-dev libeccodes-dev libaec-dev libproj-dev libnanoflann-dev
  libutfcpp-dev)
mapfile -t CONDA_COMPILERS < <(sed -nE 's/^  - (g(cc|xx)=)/\1/p' environment.yml)
mapfile -t CONDA_PACKAGES < <(sed -nE '/^  - g(cc|xx)=/d; /^dependencies:/,$s/^  - //p' environment.yml)

# The programs that some commands need, by Debian's names, as conda-forge calls them.
declare -A CONDA_NAME=([bubblewrap]=bubblewrap [clang-format]=clang-format=14 [openmpi-bin]=openmpi [openssl]=openssl
  [shellcheck]=shellcheck [time]=time [xz-utils]=xz)

# quietly COMMAND...: shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  echo "$output" >&2
  return 1
}

find_conda() {
  local name
  for name in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$name" && return
  done
  return 1
}

# from_conda_forge FOLDER PACKAGE...: makes that environment, unless it was made from the same list.
from_conda_forge() {
  local conda stamp=$1/conda-meta/requested
  [[ -e $stamp && $(<"$stamp") == "${*:2}" ]] && return
  if ! conda=$(find_conda); then
    echo "This needs micromamba, mamba or conda on your PATH, to install packages from conda-forge. None of them needs" \
      "root, and clusters often have one as a module, such as 'module load miniforge'." >&2
    exit 2
  fi
  echo "Installing ${1#"$PWD"/} from conda-forge" >&2
  rm -rf "$1"
  quietly "$conda" create -y -p "$1" --override-channels -c conda-forge "${@:2}"
  echo "${*:2}" >"$stamp"
}

# use_conda_environment FOLDER: builds with its compilers and libraries from here on.
use_conda_environment() {
  export PATH=$1/bin:$PATH CC=$1/bin/gcc CXX=$1/bin/g++ CMAKE_PREFIX_PATH=$1 PKG_CONFIG_PATH=$1/lib/pkgconfig
}

may_use_apt() {
  command -v apt-get >/dev/null && { ((EUID == 0)) || [[ " $(id -nG) " == *" sudo "* ]] || sudo -n true 2>/dev/null; }
}

active_environment_serves() {
  [[ -e ${CONDA_PREFIX:-/none}/include/cereal && -e $CONDA_PREFIX/include/eccodes.h && -x $CONDA_PREFIX/bin/g++ ]]
}

# Sets $ROUTE, once, and on the conda route makes and uses the environment.
choose_route() {
  [[ -z ${ROUTE:-} ]] || return 0
  ROUTE=${GRIDSTREAM_PACKAGES:-}
  if [[ ! $ROUTE =~ ^(apt|conda|)$ ]]; then
    echo "GRIDSTREAM_PACKAGES is '$ROUTE'; set it to apt or conda" >&2
    exit 2
  elif [[ $ROUTE != apt ]] && active_environment_serves; then
    echo "Building in the active conda environment, $CONDA_PREFIX" >&2
    ROUTE=conda
    use_conda_environment "$CONDA_PREFIX"
  elif [[ $ROUTE == conda || (-z $ROUTE && -d .envs/conda) ]] || { [[ -z $ROUTE ]] && ! may_use_apt; }; then
    [[ $ROUTE == conda ]] || may_use_apt || echo "apt is not allowed here, so this needs no root:" >&2
    echo "Building with conda-forge's compilers and libraries, in .envs/conda" >&2
    ROUTE=conda
    from_conda_forge "$PWD/.envs/conda" "${CONDA_COMPILERS[@]}" "${CONDA_PACKAGES[@]}"
    use_conda_environment "$PWD/.envs/conda"
  else
    ROUTE=apt
  fi
}

install_by_apt() {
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

# Each program gets an environment of its own, so that it cannot change the libraries of the build.
install_by_conda() {
  local package
  for package in "$@"; do
    if [[ -z ${CONDA_NAME[$package]:-} ]]; then
      echo "This command needs Debian's $package, so it runs only where apt is allowed" >&2
      exit 2
    fi
    from_conda_forge "$PWD/.envs/programs/$package" "${CONDA_NAME[$package]}"
    export PATH=$PWD/.envs/programs/$package/bin:$PATH
  done
}

# install [DEBIAN_PACKAGE...]: by default, what the build needs.
# shellcheck disable=SC2120 # The other scripts name packages.
install() {
  choose_route
  if [[ $ROUTE == conda ]]; then
    install_by_conda "$@"
  elif (($#)); then
    install_by_apt "$@"
  else
    install_by_apt "${DEBIAN_TOOLS[@]}" "${DEBIAN_LIBRARIES[@]}"
  fi
}

# add_group ENVIRONMENT GROUP: installs a dependency group of pyproject.toml, unless that is done.
add_group() {
  local python=.envs/$1/bin/python stamp=.envs/$1/$2.installed
  cmp -s pyproject.toml "$stamp" && return
  echo "Installing the Python packages of group '$2' into .envs/$1" >&2
  "$python" -m pip install -q --root-user-action=ignore 'pip>=25.1' uv
  # uv is several times quicker, but does not read pip's settings for mirrors.
  "$python" -m uv pip install -q --python "$python" --group "$2" || "$python" -m pip install -q --group "$2"
  cp pyproject.toml "$stamp"
}

make_test_env() {
  install
  local python=python3
  [[ $ROUTE == conda ]] || python=/usr/bin/python3
  [[ -x .envs/test/bin/pip ]] || "$python" -m venv .envs/test
  add_group test test
}

# make_torch_env GROUP. It has the test environment's version of Python, so that one build of the module serves both.
make_torch_env() {
  if [[ ! -x .envs/torch/bin/pip ]] && find_conda >/dev/null; then
    local version
    version=$(.envs/test/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    from_conda_forge "$PWD/.envs/torch" "python=$version" pip pytorch-cpu torchvision julia
  elif [[ ! -x .envs/torch/bin/pip ]]; then
    echo "Without conda, PyTorch comes from PyPI, and the Julia recipe needs julia on your PATH" >&2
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
