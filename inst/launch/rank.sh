# shellcheck shell=sh disable=SC2154 # the launcher sets mark and the arguments
# What each rank of mpi_run() runs. It reports, and starts the command only on the launcher's
# signal. So a launch that was given up has not started the command, even if reports got lost.
unset RMPIPP_RANK_SCRIPT
go=
trap 'go=yes' USR2
printf '\036%s ready 0\n' "$mark" >&2
while [ -z "$go" ]; do
  sleep 1 &
  wait $!
done 2>/dev/null

# mpirun signals the whole process group, and this shell has to outlive the command.
trap : HUP INT TERM USR1 USR2
"$@"
status=$?
printf '\036%s ended %d\n' "$mark" $status >&2
exit $status
