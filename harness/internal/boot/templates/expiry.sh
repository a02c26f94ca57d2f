#!/bin/sh
# A timer of systemd's own, as logind, which shutdown asks, is not up this early.
seconds=$(({{.}} - $(date +%s)))
systemd-run --no-block --on-active="$((seconds > 1 ? seconds : 1))" --timer-property=AccuracySec=1s /usr/sbin/poweroff
