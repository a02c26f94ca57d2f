# Prints the state of the units that a join depends on, and the lines of their
# journals that tell something. It is compressed to fit SSM's limit on output.
set -o pipefail
if ! systemctl --version | awk 'NR == 1 && $2 < 239 { exit 1 }'; then
  echo "its systemd is older than 239, as Amazon Linux 2's is, and cannot tell what a drill needs to know; use an AL2023 AMI" >&2
  exit 1
fi
units="nodeadm-config cloud-init cloud-final nodeadm-run containerd kubelet"
{
  systemctl show --property Id,ActiveState,NRestarts,MainPID,Job $units
  echo "@ca $(wc -c 2>/dev/null </etc/kubernetes/pki/ca.crt)"
  journalctl --quiet --no-pager --output short-unix --no-hostname $(printf -- '--unit %s ' $units) |
    awk '
      # klog puts a value of several lines below a line that ends in "=<".
      held != "" && /^[^ ]+ kubelet[^ ]* [ \t]/ { sub(/^[^ ]+ [^ ]+ [ \t]+/, " "); held = held $0; next }
      held != "" { print held; held = "" }
      $2 ~ /^kubelet/ && /=<$/ { held = $0; next }
      { print }
      END { if (held != "") print held }
    ' | awk '
      { line = substr($0, 1, 700) }
      $2 ~ /^containerd/ && $3 ~ /^time=/ && !/level=(error|fatal)/ { next }
      $2 ~ /^kubelet/ && /^[^ ]+ [^ ]+ [ \t]/ { next }
      $2 ~ /^kubelet/ && $3 ~ /^[IW][0-9][0-9][0-9][0-9]$/ && !/Started kubelet|Caches populated|TLS handshake error/ { next }
      $2 ~ /^(kubelet|containerd)/ {
        # Each kind of line once for each process.
        kind = substr(line, 1, 260)
        gsub(/[0-9]+/, "", kind)
        if (/Caches populated/) kind = "caches"
        if (seen[$2 kind]++ || ++count[$2] > 60) next
      }
      { print line }
    ' | awk 'NR <= 200 { print; next } { last[NR % 200] = $0 } END { for (i = (NR > 400 ? NR - 199 : 201); i <= NR; i++) print last[i % 200] }'
} | gzip | base64
