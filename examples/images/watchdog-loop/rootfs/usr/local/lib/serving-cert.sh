misses=0
while true; do
  sleep 30
  if [[ -e /var/lib/kubelet/pki/kubelet-server-current.pem ]]; then
    misses=0
  elif ((++misses == 3)); then
    systemctl try-restart kubelet
    misses=0
  fi
done
