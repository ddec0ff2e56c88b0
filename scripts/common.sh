# shellcheck shell=bash
# What the scripts share. Sourcing it sets $root to the project's folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Environments from conda-forge live outside the project, so that every clone shares them.
environments=${XDG_CACHE_HOME:-$HOME/.cache}/neap

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "'$*' failed:"$'\n'"$output"
}

# in_turn NAME COMMAND...: runs a command once no other script is running one under that name.
in_turn() {
  mkdir -p "$root/build"
  (flock 9 && "${@:2}" 9>&-) 9>"$root/build/.$1.lock"
}

# From here on, this shell gets only the cores that others leave idle. It must take no turn that they wait for.
step_aside() {
  renice -n 19 -p "$BASHPID" >/dev/null || true
}

declare -A job_ids job_logs

# start_job NAME COMMAND...: runs a command in the background.
start_job() {
  job_logs[$1]=$(mktemp)
  trap 'wait; rm -f "${job_logs[@]}"' EXIT
  (
    trap - INT
    "${@:2}"
  ) >"${job_logs[$1]}" 2>&1 &
  job_ids[$1]=$!
}

# finish_job NAME: waits for a job, and gives its output and its status.
finish_job() {
  local status=0
  wait "${job_ids[$1]}" || status=$?
  cat "${job_logs[$1]}"
  return "$status"
}

has_apt() {
  command -v apt-get >/dev/null
}

# install_packages PACKAGE...: installs those of Debian's packages that are missing.
install_packages() {
  if has_apt; then
    [[ -z $(missing_packages "$@") ]] || in_turn apt install_missing "$@"
  elif (($# > 0)); then
    echo "This system has no apt. Going on, as if it had its equivalents of these Debian packages: $*" >&2
  fi
}

missing_packages() {
  local package
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || echo "$package"
  done
}

install_missing() {
  local missing elevate=()
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "sudo is missing; as root, run: apt-get install ${missing[*]}"
    elevate=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, yet the others may have all that is needed.
  "${elevate[@]}" apt-get update -qq >&2 || true
  quietly "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# What the build needs: Debian's packages, what they are called elsewhere, and a command that looks for it.
BUILD_NEEDS=(
  "gcc libc6-dev|a C11 compiler with OpenMP|has_header omp.h"
  "cmake|CMake 3.20 or later|command -v cmake"
  "ninja-build|Ninja|command -v ninja"
  "pkgconf|pkg-config|command -v pkg-config"
  "libluajit-5.1-dev|LuaJIT 2.1|pkg-config luajit"
  "libopenblas-openmp-dev|OpenBLAS with LAPACK, built for OpenMP|pkg-config openblas"
  "libdnnl-dev|oneDNN 2|has_header dnnl.h"
  "libhdf5-dev|HDF5|pkg-config hdf5"
  "libaec-dev|libaec|has_header szlib.h"
  "zlib1g-dev|zlib|pkg-config zlib"
  "libpng-dev|libpng|pkg-config libpng"
  "libcjson-dev|cJSON|pkg-config libcjson"
  "libcmocka-dev|cmocka|pkg-config cmocka"
  "libedit-dev|libedit|pkg-config libedit"
  "libzmq3-dev|ZeroMQ|pkg-config libzmq"
  "libsodium-dev|libsodium|pkg-config libsodium"
  "g++ libopenvdb-dev libboost-dev|OpenVDB 10 and a C++17 compiler, only for VDB files|has_header openvdb/version.h c++"
)

has_header() {
  "${CC:-cc}" -M -x "${2:-c}" - <<<"#include <$1>"
}

# install_build_packages [PACKAGE...]: installs what the build needs, and these too. Without apt, it lists what is missing.
install_build_packages() {
  local need packages name probe all=() missing=()
  for need in "${BUILD_NEEDS[@]}"; do
    IFS='|' read -r packages name probe <<<"$need"
    read -ra packages <<<"$packages"
    all+=("${packages[@]}")
    has_apt || $probe >/dev/null 2>&1 || missing+=("$name (in Debian: ${packages[*]})")
  done
  if ((${#missing[@]} > 0)); then
    echo "This system has no apt, and these were not found. If the build fails, install them with their headers:" >&2
    printf '  %s\n' "${missing[@]}" >&2
  fi
  has_apt || all=()
  install_packages "${all[@]}" "$@"
}

# conda_environment NAME PACKAGE...: makes $environments/NAME, unless it has these packages from conda-forge already.
conda_environment() {
  local prefix=$environments/$1 installer
  shift
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $installer ]] || fail "micromamba, mamba or conda is needed, to install $* from conda-forge"
  echo "Installing $* from conda-forge" >&2
  rm -rf "$prefix"
  in_turn conda quietly "$installer" create -y -p "$prefix" --override-channels -c conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# Sets $PYTHON to one that has the programs that Neap is checked and timed against.
use_peer_python() {
  conda_environment pytorch pytorch-cpu numpy h5py pillow
  export PYTHON=$environments/pytorch/bin/python
}

# Sets $JAX_PYTHON to one that has JAX-CFD and PhiFlow. It needs $PYTHON.
use_jax_python() {
  local prefix=$environments/jax
  if [[ ! -f $prefix/.installed ]]; then
    quietly "$PYTHON" -m venv --clear "$prefix"
    quietly "$prefix/bin/pip" install jax jax-cfd phiflow h5py
    touch "$prefix/.installed"
  fi
  export JAX_PYTHON=$prefix/bin/python
}

# pip_packages NAME PACKAGE...: adds these to $PYTHON from PyPI, without what they depend on, unless it has them.
pip_packages() {
  local record=${PYTHON%/bin/*}/.packages-$1
  shift
  [[ -f $record && $(<"$record") == "$*" ]] && return
  echo "Installing $* from PyPI" >&2
  quietly "$PYTHON" -m pip install --no-deps --no-compile "$@"
  echo "$*" >"$record"
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
  in_turn "${1//\//-}" build_now "$@"
}

build_now() {
  local folder=$root/$1 target=$2
  shift 2
  # A folder that was configured by hand keeps its generator.
  [[ -f $folder/CMakeCache.txt ]] || set -- -G Ninja "$@"
  quietly cmake -S "$root" -B "$folder" "$@"
  if [[ -t 2 ]]; then
    cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2
  else
    quietly cmake --build "$folder" --target "$target" --parallel "$(nproc)"
  fi
}
