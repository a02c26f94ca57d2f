# Prints the state of the units that a join depends on, and what is new in the
# journal and in a lab's trace. Each is cut at a size, and the next look goes on from there.
if ! systemctl --version | { read -r _ version _; [ "$version" -ge 239 ]; }; then
  echo "its systemd is older than 239, as Amazon Linux 2's is, and cannot tell what a drill needs to know; use an AL2023 AMI" >&2
  exit 1
fi
systemctl show --property Id,ActiveState,SubState,Job nodeadm-config cloud-init cloud-final nodeadm-run containerd kubelet
echo "@ca $(wc -c 2>/dev/null </etc/kubernetes/pki/ca.crt)"
journalctl --quiet --no-pager --all --output json --output-fields "$fields" "$from" | head -c "$most"
printf '\n@trace\n'
[ ! -e "$trace" ] || tail -c "+$trace_from" "$trace" | head -c "$most"
