ARG BASE
FROM ${BASE}
COPY seal /usr/local/bin/eksdrill-seal
COPY seal.conf /etc/systemd/system/containerd.service.d/eksdrill-seal.conf
# A stock node's systemd and kubelet would both set the host's sysctls.
ENTRYPOINT ["/bin/sh", "-ec", "/opt/eksdrill/bin/eksdrill-node guard-kernel; exec /usr/local/bin/entrypoint /sbin/init"]
