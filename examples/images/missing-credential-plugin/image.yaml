# Hardening has removed the AWS CLI, from which kubelet gets its token. Fails at stage authenticate.
family: al2023
remove: [/usr/bin/aws]
