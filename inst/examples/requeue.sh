#!/bin/bash
#SBATCH --ntasks=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# sbatch requeue.sh study.R, with the command rmpipp on your PATH
# Runs the script, and queues itself again whenever its time runs out before the script's end.
export RMPIPP_CHECKPOINT=checkpoint-$SLURM_JOB_ID

rmpipp run "$@" &
job=$!
warned=
trap 'warned=yes; kill -USR1 $job' USR1

# The signal ends the first wait early.
wait $job
status=$?
if [ -n "$warned" ]; then
  wait $job
  status=$?
  [ $status = 0 ] || scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
