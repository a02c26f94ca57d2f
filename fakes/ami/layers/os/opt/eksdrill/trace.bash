# Read by bash before each script of user data, so that a report can name the
# line that failed or hangs. The format is that of package trace.
set -o errtrace -o functrace
command_not_found_handle() {
  { printf 'lacks\t%s\n' "$1" >>/var/log/eksdrill/trace; } 2>/dev/null
  echo "${BASH_SOURCE[1]-bash}: line ${BASH_LINENO[0]-1}: $1: command not found" >&2
  return 127
}
trap '{ printf "fail\t%s\t%s\t%s\n" "${BASH_SOURCE-}" "$LINENO" "$?" >>/var/log/eksdrill/trace; } 2>/dev/null' ERR
trap '{ [[ ${BASH_SOURCE:-/opt/eksdrill/} == /opt/eksdrill/* ]] || printf "run\t%s\t%s\n" "${BASH_SOURCE-}" "$LINENO" >>/var/log/eksdrill/trace; } 2>/dev/null' DEBUG
