# shellcheck shell=bash disable=SC2154 # common.sh sets the folders
# Builds and runs the package under AddressSanitizer and UBSan. Reports go to files, because a
# slave's output is not the caller's.

compile_sanitized() {
  local flags=-fsanitize=address,undefined
  compile_with -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS "$flags"
  # R leaves the compiler's flags out when it links a package.
  echo "LDFLAGS += $flags" >>"$R_MAKEVARS_USER"
}

install_sanitized() {
  library=$build/sanitized
  mkdir -p "$library"
  export R_LIBS=$library:$R_LIBS
  compile_sanitized
  install_package --no-test-load
}

reports=$build/sanitizer-reports

# R is not built with the sanitizers, so their runtime is preloaded. R keeps memory until it exits,
# and some tests crash a slave or exhaust its memory on purpose: none of that is a finding.
sanitized() {
  rm -rf "$reports"
  mkdir -p "$reports"
  local common="log_path='$reports/report':handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
  local address=detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0
  # The tests that measure memory would count what is freed but held back, by default 256 MiB.
  address+=:quarantine_size_mb=16
  # Stack frames are several times larger, and values at the limit of nesting still have to fit.
  ulimit -s 65536
  on_loopback env ASAN_OPTIONS="$common:$address" UBSAN_OPTIONS="$common:print_stacktrace=1" \
    LD_PRELOAD="$(g++ -print-file-name=libasan.so):$(g++ -print-file-name=libstdc++.so)" "$@"
}

# The runtime is preloaded into mpirun too, where Open MPI 4.1 has a use after free of its own. So a
# report counts if this package is on one of its stacks.
no_sanitizer_reports() {
  local report status=0
  for report in "$reports"/*; do
    if grep -sqE 'runtime error: |^ *#[0-9]+ .*rmpipp' "$report"; then
      head -n 40 "$report"
      status=1
    fi
  done
  return $status
}
