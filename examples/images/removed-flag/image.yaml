# Its unit still passes a flag that kubelet no longer has. Fails at stage kubelet.
family: al2023
