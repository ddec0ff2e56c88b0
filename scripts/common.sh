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

# install_packages PACKAGE...: installs those of Debian's packages that are missing.
install_packages() {
  local package missing=() elevate=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This system has no dpkg. Going on, as if it had these Debian packages: $*" >&2
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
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

# conda_environment NAME PACKAGE...: makes $environments/NAME, unless it has these packages from conda-forge already.
conda_environment() {
  local prefix=$environments/$1 installer
  shift
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $installer ]] || fail "micromamba, mamba or conda is needed, to install $* from conda-forge"
  echo "Installing $* from conda-forge" >&2
  rm -rf "$prefix"
  quietly "$installer" create -y -p "$prefix" --override-channels -c conda-forge "$@"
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
