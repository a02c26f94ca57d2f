#!/bin/sh
exec /opt/eksdrill/say 1 "bootstrap.sh has been removed from AL2023-based EKS AMIs; nodeadm reads a NodeConfig from the user data"
