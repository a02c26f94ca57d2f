# A daemon that restarts kubelet once three looks in a row have found no serving certificate.
family: al2023
