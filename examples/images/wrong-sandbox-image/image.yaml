# containerd is set to a sandbox image that the AMI does not hold. Fails at stage pod.
family: al2023
