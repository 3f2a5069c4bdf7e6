# shellcheck shell=sh disable=SC2154 # the launcher sets the arguments and the other variables
# What each rank of mpi_run() runs. It reports, and starts the command only on the launcher's
# signal. So a launch that was given up has not started the command, even if reports got lost.
unset RMPIPP_RANK_SCRIPT RMPIPP_STANDBY
eval "rank=\${$rank:-\$SLURM_PROCID} size=\$$size"
go=
trap 'go=yes' USR1 USR2
printf '\036%s ready %d\n' "$mark" "${size:-1}" >&2
while [ -z "$go" ]; do
  sleep 1 &
  wait $!
done 2>/dev/null

# mpirun signals the whole process group, and this shell has to outlive the command.
trap : HUP INT TERM USR1 USR2
if [ "$rank" = 0 ]; then
  if [ -p "$input" ] && [ "$home" = "$(uname -n)" ]; then exec <"$input"; fi
  if [ -n "$supervisor" ] && [ "$size" -gt 1 ]; then
    RMPIPP_STANDBY=$(mktemp) || exit
    export RMPIPP_STANDBY
  fi
elif [ -n "$supervisor" ]; then
  set -- "$supervisor" --standby
fi
"$@"
status=$?
# If the script has not started MPI, the ranks that stand by are still waiting for it.
if [ -f "${RMPIPP_STANDBY:-}" ]; then
  if [ $status -le 128 ]; then "$supervisor" --dismiss; else rm -f "$RMPIPP_STANDBY"; fi
fi
printf '\036%s ended %d\n' "$mark" $status >&2
exit $status
