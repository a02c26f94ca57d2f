# The default image with the previous release of kubelet, which is built on first use.
family: al2023
kubelet: "1.36"
