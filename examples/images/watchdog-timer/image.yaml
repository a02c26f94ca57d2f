# A timer that restarts kubelet once it has gone 90 seconds without a serving certificate.
family: al2023
