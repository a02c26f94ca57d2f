#!/usr/bin/env bash
# Runs a command where `--backend kind` works with no registry:
#   ci/with-kind.sh eksdrill run --backend kind
# As root on Debian or Ubuntu, it installs Podman, builds a stand-in for
# kindest/node, and starts Podman in a network namespace of its own. Everything
# is fetched and built before it enters that namespace, which has no way out.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
state=${XDG_CACHE_HOME:-$HOME/.cache}/eksdrill-ci
export CONTAINERS_CONF=$state/containers.conf CONTAINERS_STORAGE_CONF=$state/storage.conf
export KIND_EXPERIMENTAL_PROVIDER=podman PATH=$repo/bin:$PATH

if [[ ${1-} == --inside ]]; then
  shift
  ip link set lo up
  run=$(mktemp -d)
  export DOCKER_HOST=unix://$run/podman.sock
  podman system service --time 0 "$DOCKER_HOST" 2>"$run/service.log" &
  service=$!
  trap 'kill "$service"; wait "$service" || true; rm -rf "$run"' EXIT
  until [[ -S $run/podman.sock ]]; do
    kill -0 "$service" || { cat "$run/service.log" >&2; exit 2; }
    sleep 0.1
  done
  "$@"
  exit
fi

if (($# == 0 || EUID != 0)); then
  echo "usage, as root: ci/with-kind.sh COMMAND..." >&2
  exit 2
fi
"$repo/ci/install.sh" podman netavark aardvark-dns runc iptables iproute2 mmdebstrap debian-archive-keyring systemd

mkdir -p "$state" /lib/modules # kind mounts the second
cat >"$CONTAINERS_CONF" <<EOF
[containers]
# Podman's own limits are above what a host without CAP_SYS_RESOURCE can grant.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=16384:16384"]
log_driver = "k8s-file"
[network]
network_backend = "netavark"
network_config_dir = "$state/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
tmp_dir = "/run/eksdrill-ci/libpod"
EOF
cat >"$CONTAINERS_STORAGE_CONF" <<EOF
[storage]
driver = "overlay"
graphroot = "$state/storage"
runroot = "/run/eksdrill-ci/storage"
EOF

key=$(cat "$repo/ci/kind-base.sh" "$repo/harness/internal/assets/pins/1.37.mod" | sha256sum | cut -c1-12)
export EKSDRILL_KIND_IMAGE=localhost/eksdrill-kind-base:$key
podman image exists "$EKSDRILL_KIND_IMAGE" || "$repo/ci/kind-base.sh" "$EKSDRILL_KIND_IMAGE" >&2
make --silent -C "$repo" programs >/dev/null
exec unshare --net "$0" --inside "$@"
