//go:build linux && !amd64

package clock

// timeOut is never called here, as SelfCheck fails.
func timeOut(int, call) bool { return false }
