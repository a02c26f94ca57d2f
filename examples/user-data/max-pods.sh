#!/bin/bash
set -euo pipefail

sed -i '1s/{/{"maxPods": 58,/' /etc/kubernetes/kubelet/kubelet-config.json
/etc/eks/bootstrap.sh production --kubelet-extra-args '--node-labels=pool=general'
