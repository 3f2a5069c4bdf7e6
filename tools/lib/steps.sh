# shellcheck shell=bash disable=SC2154 # common.sh sets the folders
# Runs checks as steps that all get their turn, and adds up their results.

# A command's folder of counts lies in its caller's, so each adds up only what it has run.
if [ -n "${RMPIPP_TALLY:-}" ]; then
  tallies=$(mktemp -d "${RMPIPP_TALLY%/*}/XXXXXX")
else
  tallies=$build/tallies
  rm -rf "$tallies"
  mkdir "$tallies"
fi
export RMPIPP_TALLY=$tallies/counts

counts() { find "$tallies" -name counts -exec cat {} +; }
failures() { counts | awk '{ failed += $2 } END { print failed + 0 }'; }

# step TITLE COMMAND...
step() {
  local title=$1 began=$SECONDS before
  shift
  before=$(failures)
  say "$title"
  if "$@"; then
    say "$title: ok ($((SECONDS - began)) s)"
  else
    say "$title: FAILED ($((SECONDS - began)) s)"
    [ "$(failures)" != "$before" ] || echo "0 1 0" >>"$RMPIPP_TALLY"
    return 1
  fi
}

# aside TITLE COMMAND...
# A step on the cores that MPI jobs leave idle. finish() waits for it, and shows its output.
asides=() aside_logs=()
aside() {
  local own
  own=$(mktemp -d "$tallies/XXXXXX")
  tallies=$own RMPIPP_TALLY=$own/counts step "$1" nice -n 19 "${@:2}" >"$own/log" 2>&1 </dev/null &
  asides+=($!) aside_logs+=("$own/log")
}

# Counts the expectations in testthat's output. No count at all is a failure.
count_tests() {
  sed -nE 's/.*\[ FAIL ([0-9]+) \| WARN [0-9]+ \| SKIP ([0-9]+) \| PASS ([0-9]+) \].*/\3 \1 \2/p' \
    "$@" | tail -n 1 | grep . >>"$RMPIPP_TALLY"
}

# Runs a command that prints testthat's output, and counts its expectations.
counting_tests() {
  local status=0
  "$@" </dev/null 2>&1 | tee "$build/tests.log" || status=1
  count_tests "$build/tests.log" && return $status
}

finish() {
  local i
  for i in "${!asides[@]}"; do
    wait "${asides[i]}" || true
    cat "${aside_logs[i]}"
  done
  counts | awk '{ passed += $1; failed += $2; skipped += $3 }
    END {
      printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : ""
      exit failed > 0
    }'
}

check_package() {
  stage_sources
  (cd "$build" && rm -f rmpipp_*.tar.gz && quietly R CMD build rmpipp) || return 1
  local results=$build/rmpipp.Rcheck status=0
  # In a file, since Debian's Renviron.site overrides the environment.
  echo "_R_CHECK_COMPILATION_FLAGS_KNOWN_='${strict_flags[*]}'" >"$build/check.Renviron"
  # Only the checks that need the network are left out.
  NOT_CRAN=true TESTTHAT_CPUS=${TESTTHAT_CPUS:-3} _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false \
    _R_CHECK_FORCE_SUGGESTS_=${_R_CHECK_FORCE_SUGGESTS_:-false} \
    R_CHECK_ENVIRON=$build/check.Renviron _R_CHECK_TESTS_NLINES_=0 \
    on_loopback timeout 3600 R CMD check --as-cran --no-manual --output="$build" \
    "$build"/rmpipp_*.tar.gz </dev/null || status=1
  count_tests "$results"/tests/testthat.Rout* || status=1
  [ $status = 0 ] && ! grep -E '^Status:.*(ERROR|WARNING)' "$results/00check.log"
}
