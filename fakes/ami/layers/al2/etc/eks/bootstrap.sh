#!/bin/sh
# Some user data edits the real script, to source its settings after this line.
set -o errexit
exec /opt/eksdrill/bin/eksdrill-node bootstrap.sh "$@"
