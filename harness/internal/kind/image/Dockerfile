ARG BASE
FROM ${BASE}
COPY seal /usr/local/bin/eksdrill-seal
COPY seal.conf /etc/systemd/system/containerd.service.d/eksdrill-seal.conf
