apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: {{printf "%q" .Name}}
    apiServerEndpoint: {{printf "%q" .Endpoint}}
    certificateAuthority: {{printf "%q" .CA}}
    cidr: {{printf "%q" .CIDR}}
  kubelet:
    config: { {{.KubeletConfig}} }
    flags: [{{range .KubeletFlags}}{{printf "%q" .}}, {{end}}]
