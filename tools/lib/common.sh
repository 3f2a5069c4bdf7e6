# shellcheck shell=bash
# What the commands in tools/ share. Source it; it changes to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
root=$PWD
build=${RMPIPP_BUILD:-$root/.build}
library=$build/library
mkdir -p "$library"
export R_LIBS=$library${R_LIBS:+:$R_LIBS}

say() { printf '== %s\n' "$*"; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

is_root() { [ "$(id -u)" = 0 ]; }

if is_root; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi

# Runs a command whose MPI jobs stay on loopback, in a network of its own where that is allowed.
on_loopback() {
  local private=()
  if unshare -n ip link set lo up 2>/dev/null; then
    private=(unshare -n sh -c 'ip link set lo up && exec "$@"' sh)
  fi
  OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo "${private[@]}" "$@"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" >"$log" 2>&1 || status=$?
  [ $status = 0 ] || tail -n 80 "$log" >&2
  rm -f "$log"
  return $status
}

# Sets the compiler's flags for every later build. With ccache, R CMD build and R CMD check reuse
# what the first build compiled.
compile_with() {
  export R_MAKEVARS_USER=$build/Makevars CCACHE_NOHASHDIR=1 MAKEFLAGS=${MAKEFLAGS:--j$(nproc)}
  local compiler
  compiler=$(R CMD config --no-user-files CXX17)
  printf 'CXX17 = %s %s\nCXX17FLAGS = %s\n' "$(command -v ccache || true)" "$compiler" "$*" \
    >"$R_MAKEVARS_USER"
}

# R's table of routines casts function pointers, in generated code and in Rcpp.
strict_flags=(-O2 -Wall -Wextra -Werror -Wno-cast-function-type)

# Copies the sources to $build/rmpipp, so that no build leaves files in the checkout.
stage_sources() {
  rm -rf "$build/rmpipp"
  mkdir "$build/rmpipp"
  tar -c --exclude=./.git --exclude=./.build --exclude='*.o' --exclude='*.so' . |
    tar -x -C "$build/rmpipp"
}

install_package() {
  stage_sources
  quietly R CMD INSTALL --preclean --library="$library" "$@" "$build/rmpipp"
}

# Installs for the commands that run tests, unless the caller has just done so.
install_for_tests() {
  [ -z "${RMPIPP_INSTALLED:-}" ] || return 0
  say "Building rmpipp"
  compile_with "${strict_flags[@]}"
  install_package
}
