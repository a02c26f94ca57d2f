#!/usr/bin/env bash
# Run as root on an EKS node, this writes an image folder for eksdrill:
#   capture-image.sh my-image && tar czf my-image.tar.gz my-image
# It takes the programs and units that a join uses, and nothing that the bootstrap
# wrote for this node or its cluster: no certificate, key or kubeconfig.
# With --boot-program it takes nodeadm or bootstrap.sh too, in place of the stand-in.
# ROOT names a mounted volume to read in place of /.
set -euo pipefail
shopt -s nullglob
with_boot_program=
if [[ ${1-} == --boot-program ]]; then
  with_boot_program=yes
  shift
fi
out=${1:?usage: capture-image.sh [--boot-program] FOLDER}
if [[ -e $out ]]; then
  echo "capture-image: $out exists" >&2
  exit 2
fi
mkdir -p "$out/rootfs"
out=$(realpath "$out")
cd "${ROOT:-/}"

family=al2023
paths=(
  usr/bin/{kubelet,containerd,containerd-shim-runc-v2,ctr} usr/sbin/runc etc/eks/release
  {etc,usr/lib}/systemd/system/{kubelet,containerd,nodeadm-config,nodeadm-run}.service{,.d/*.conf}
  etc/systemd/system/runtime.slice
)
if [[ ! -e usr/bin/nodeadm ]]; then
  family=al2
  paths+=(etc/eks/image-credential-provider/*)
fi
if [[ $with_boot_program ]]; then
  paths+=(usr/bin/{nodeadm,imds} etc/eks/{bootstrap.sh,eni-max-pods.txt,containerd/*,image-credential-provider/*})
fi

for path in "${paths[@]}"; do
  case $path in
    */10-kubelet-args.conf | */30-kubelet-extra-args.conf | *proxy* | *nodeadm-environment*) ;;
    *) [[ ! -f $path ]] || install -D --mode "$(stat -L -c %a "$path")" "$path" "$out/rootfs/$path" ;;
  esac
done

# A lab uses neither of these. A comparison lists them as not checked when they differ.
mkdir -p "$out/rootfs/usr/share/captured"
ls lib/modules >"$out/rootfs/usr/share/captured/kernels" 2>/dev/null || true
if command -v rpm >/dev/null; then
  rpm --root "$PWD" --query --all | sort >"$out/rootfs/usr/share/captured/packages"
fi
echo "family: $family" >"$out/image.yaml"
echo "Wrote $out. Look through its units for secrets before you share it."
