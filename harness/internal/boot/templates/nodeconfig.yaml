apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: {{printf "%q" .Name}}
    apiServerEndpoint: {{printf "%q" (or .OtherEndpoint .Endpoint)}}
    certificateAuthority: {{printf "%q" (or .OtherCA .CA)}}
    cidr: {{printf "%q" .CIDR}}
  kubelet:
    config: { {{.KubeletConfig}} }
    flags: [{{range .Flags}}{{printf "%q" .}}, {{end}}]
