# For --check on EKS: pulls an image, resolves a name and reaches a Service, from the new node.
apiVersion: batch/v1
kind: Job
metadata:
  name: node-check
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: public.ecr.aws/docker/library/busybox:1.37
          imagePullPolicy: Always
          command:
            - sh
            - -exc
            - |
              nslookup kubernetes.default.svc.cluster.local
              nc -z -w 10 kubernetes.default.svc.cluster.local 443
