#!/usr/bin/env bash
# Builds an image with kindest/node's layout, under the name given: Debian, the
# files of the pinned kind module, and the pinned Kubernetes programs.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d /var/tmp/eksdrill-base-XXXXXX)
trap 'rm -rf "$work"' EXIT
root=$work/root bin=$work/bin
pins=harness/internal/assets/pins/1.37
version=$(awk '$1 == "k8s.io/kubernetes" && $2 ~ /^v/ { print $2 }' $pins.mod)
echo "Building a stand-in for kindest/node:$version. This happens once."

export CGO_ENABLED=0 GOFLAGS='-buildvcs=false -gcflags=all=-dwarf=false'
mkdir "$work/module"
cp $pins.mod "$work/module/go.mod"
cp $pins.sum "$work/module/go.sum"
stamp='-X k8s.io/component-base/version.'
go build -C "$work/module" -o "$bin/" -ldflags "-s ${stamp}gitVersion=$version ${stamp}gitMajor=1 ${stamp}gitMinor=$(cut -d. -f2 <<<"$version")" \
  k8s.io/kubernetes/cmd/{kube-apiserver,kube-controller-manager,kube-scheduler,kubeadm,kubectl,kubelet} \
  github.com/containerd/containerd/v2/cmd/{containerd,containerd-shim-runc-v2,ctr} go.etcd.io/etcd/server/v3
mv "$bin/server" "$bin/etcd"
go build -o "$bin/pause" -ldflags -s ./fakes/node/cmd/eksdrill-pod
go mod download sigs.k8s.io/kind
files=$(go list -m -f '{{.Dir}}' sigs.k8s.io/kind)/images/base/files

mmdebstrap --quiet --variant=essential \
  --include=systemd,dbus,iptables,iproute2,util-linux,mount,kmod,conntrack,ethtool,procps,jq,curl,mawk,libseccomp2,runc \
  bookworm "$root"
rm -rf "$root"/etc/apt "$root"/etc/systemd/system/*.wants "$root"/lib/systemd/system/{multi-user,local-fs,basic,timers}.target.wants

cp -r --no-preserve=mode "$files/." "$root"
chmod +x "$root"/usr/local/bin/* "$root"/kind/bin/*
install -t "$root/usr/bin" "$bin"/{kubeadm,kubectl,kubelet}
install -t "$root/usr/local/bin" "$bin"/{containerd,containerd-shim-runc-v2,ctr}
ln -sf /lib/systemd/systemd "$root/sbin/init"
mkdir -p "$root/etc/kubernetes/manifests"
echo -n "$version" >"$root/kind/version"
echo ReadKMsg=no >>"$root/etc/systemd/journald.conf"
sed -i 's/restrict_oom_score_adj = false/restrict_oom_score_adj = true/' "$root/etc/containerd/config.toml"
systemctl --quiet --root "$root" enable kubelet containerd undo-mount-hacks
systemctl --quiet --root "$root" mask systemd-binfmt

# As in the real image, the control plane's images are in containerd's store already.
printf 'version = 3\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.nri.v1.nri", "io.containerd.internal.v1.opt"]\n' >"$work/containerd.toml"
unshare --net "$bin/containerd" --config "$work/containerd.toml" --root "$root/var/lib/containerd" --state "$work/state" --address "$work/socket" 2>"$work/containerd.log" &
containerd=$!
trap 'kill "$containerd" 2>/dev/null; rm -rf "$work"' EXIT
ctr() { CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 "$bin/ctr" --address "$work/socket" --namespace k8s.io "$@"; }
preload() { # PROGRAM IMAGE
  tar -C "$bin" -c --transform 's,^,bin/,' "$1" | podman import --quiet --change "CMD [\"/bin/$1\"]" --change 'ENV PATH=/bin' - "$2" >/dev/null
  podman save --quiet "$2" | ctr images import --local --no-unpack - >/dev/null
  podman rmi "$2" >/dev/null
}
until [[ -S $work/socket ]]; do
  kill -0 "$containerd"
  sleep 0.1
done
"$bin/ctr" oci spec | chroot "$root" jq 'del(.process.rlimits)' >"$root/etc/containerd/cri-base.json"
for program in kube-apiserver kube-controller-manager kube-scheduler etcd; do
  preload $program "$("$bin/kubeadm" config images list --kubernetes-version "$version" | grep "/$program:")"
done
preload pause "$(sed -n 's/.*sandbox_image = "\(.*\)"/\1/p' "$root/etc/containerd/config.toml")"
kill "$containerd"
wait "$containerd" || true
trap 'rm -rf "$work"' EXIT

tar -C "$root" -c . | podman import --quiet --change 'ENTRYPOINT ["/usr/local/bin/entrypoint", "/sbin/init"]' --change 'STOPSIGNAL SIGRTMIN+3' \
  --change 'ENV container=docker' --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$1" >/dev/null
