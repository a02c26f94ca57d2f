// Package scenarios holds eksdrill's own drills, a file for each failure. They
// are ordinary Go files, so that the CLI carries them as well as go test.
package scenarios

// tlsError is what `kubectl logs` and `kubectl exec` say of a kubelet with no serving certificate.
const tlsError = "remote error: tls: internal error"
