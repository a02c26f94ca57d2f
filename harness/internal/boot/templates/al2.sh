{{define "bootstrap"}}/etc/eks/bootstrap.sh {{quote .Name}} --apiserver-endpoint "{{.Endpoint}}" --b64-cluster-ca "{{.CA}}" --kubelet-extra-args {{quote (join .KubeletFlags " ")}}{{end -}}
#!/bin/bash
set -o errexit
{{.Before}}
{{with .KubeletConfig}}sed -i {{quote (printf "1s|{|{%s,|" .)}} /etc/kubernetes/kubelet/kubelet-config.json{{end}}
{{template "bootstrap" .}}
{{.After}}
