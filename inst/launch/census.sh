# shellcheck shell=sh disable=SC2154,SC2062 # the launcher sets mark and daemons; the glob names files
# Prints how far the stalled launch with this mark got on this host, and ends what it left here.
daemon=absent
for file in $(printf '%s\n' "$mark" | grep -lsaFf - /proc/[0-9]*/cmdline); do
  process=${file%/cmdline}
  case " $daemons " in
    *" $(cat "$process/comm" 2>/dev/null) "*)
      [ $daemon = connected ] || daemon=unconnected
      # In these tables, state 01 is an established connection, and field 10 is its socket.
      cat "$process/net/tcp" "$process/net/tcp6" 2>/dev/null |
        awk '$4 == "01" { print "socket:[" $10 "]" }' |
        grep -qFx "$(readlink "$process"/fd/*)" && daemon=connected
      ;;
  esac
  [ "$1" = look ] || kill -KILL "${process#/proc/}" 2>/dev/null
done
echo "daemon=$daemon"
