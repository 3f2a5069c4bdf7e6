#!/bin/sh
# Rslaves.sh SCRIPT LABEL needlog|nolog R_HOME
# Runs an R script as a process that mpi.comm.spawn() starts. With "needlog", its output goes to
# HOST.LABEL.PID.log in the working directory.
if [ $# -lt 4 ] || [ ! -r "$1" ]; then
  echo "Usage: Rslaves.sh SCRIPT LABEL needlog|nolog R_HOME, where SCRIPT can be read." >&2
  exit 2
fi
log=/dev/null
if [ "$3" = needlog ]; then
  log=$(uname -n | cut -d. -f1).$2.$$.log
fi
exec "$4/bin/R" --vanilla --file="$1" >"$log" 2>&1
