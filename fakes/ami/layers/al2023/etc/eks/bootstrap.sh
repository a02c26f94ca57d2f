#!/bin/sh
echo "bootstrap.sh has been removed from AL2023-based EKS AMIs; nodeadm reads a NodeConfig from the user data" >&2
exit 1
