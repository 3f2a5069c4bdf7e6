# shellcheck shell=sh
# Prints what this host has at the paths of R, rmpipp, mpirun and the working directory.
echo "R=$("$1" --version 2>/dev/null | head -n 1)"
echo "rmpipp=$(sed -n 's/^Version: //p; s/^Built: .*; \(.*\); unix$/built \1/p' "$2/DESCRIPTION" \
  2>/dev/null | paste -sd ' ' -)"
echo "mpi=$("$3" --version 2>/dev/null | sed -n '1p; 2s/^ *Version: */ /p' | tr -d '\n')"
if [ ! -d "$4" ]; then
  echo "directory=missing"
elif file=$(mktemp "$4/.rmpipp-XXXXXX" 2>/dev/null); then
  rm -f "$file"
  echo "directory=writable"
else
  echo "directory=not writable"
fi
