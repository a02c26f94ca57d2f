if [[ -e /var/lib/kubelet/pki/kubelet-server-current.pem ]] || ! systemctl --quiet is-active kubelet; then
  exit
fi
IFS=. read -r uptime _ </proc/uptime
microseconds=$(systemctl show --value --property ActiveEnterTimestampMonotonic kubelet)
if ((uptime - microseconds / 1000000 >= 90)); then
  systemctl restart kubelet
fi
