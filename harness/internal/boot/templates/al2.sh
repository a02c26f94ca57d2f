{{define "bootstrap"}}EKSDRILL_VERBATIM=1 /etc/eks/bootstrap.sh {{quote .Name}} --apiserver-endpoint "{{or .OtherEndpoint .Endpoint}}" --b64-cluster-ca "{{or .OtherCA .CA}}" --kubelet-extra-args {{quote (join .Flags " ")}}{{end -}}
{{define "steps"}}{{.Before}}
{{with .KubeletConfig}}sed -i {{quote (printf "1s|{|{%s,|" .)}} /etc/kubernetes/kubelet/kubelet-config.json{{end}}{{end -}}
#!/bin/bash
set -o errexit
{{template "steps" .}}
# An earlier script may have called it in a way that only running that script shows.
grep -qsx bootstrap /var/log/eksdrill/trace || {{template "bootstrap" .}}
{{.After}}
