# shellcheck shell=sh disable=SC2154 # the launcher sets the arguments and the other variables
# What each rank of mpi_run() runs. It reports, and starts the command only on the launcher's
# signal. So a launch that was given up has not started the command, even if reports got lost.
unset RMPIPP_RANK_SCRIPT RMPIPP_STANDBY
# A plain name would change the command's environment, if the user has exported one like it.
eval "rmpipp_rank=\${$rmpipp_rank:-\$SLURM_PROCID} rmpipp_size=\$$rmpipp_size"
rmpipp_go=
trap 'rmpipp_go=yes' USR1 USR2
printf '\036%s ready %d\n' "$rmpipp_mark" "${rmpipp_size:-1}" >&2
while [ -z "$rmpipp_go" ]; do
  sleep 1 &
  wait $!
done 2>/dev/null

# mpirun signals the whole process group, and this shell has to outlive the command.
trap : HUP INT TERM USR1 USR2
if [ "$rmpipp_rank" = 0 ]; then
  if [ -p "$rmpipp_input" ] && [ "$rmpipp_home" = "$(uname -n)" ]; then
    exec <"$rmpipp_input"
  fi
  if [ -n "$rmpipp_supervisor" ] && [ "$rmpipp_size" -gt 1 ]; then
    RMPIPP_STANDBY=$(mktemp) || exit
    export RMPIPP_STANDBY
  fi
else
  # Hydra gives these ranks an input that never ends.
  [ "$rmpipp_passes_input" = TRUE ] || exec </dev/null
  [ -z "$rmpipp_supervisor" ] || set -- "$rmpipp_supervisor" --standby
fi
"$@"
rmpipp_status=$?
# If the script has not started MPI, the ranks that stand by are still waiting for it.
if [ -f "${RMPIPP_STANDBY:-}" ]; then
  if [ $rmpipp_status -le 128 ]; then
    "$rmpipp_supervisor" --dismiss
  else
    rm -f "$RMPIPP_STANDBY"
  fi
fi
printf '\036%s ended %d\n' "$rmpipp_mark" $rmpipp_status >&2
exit $rmpipp_status
