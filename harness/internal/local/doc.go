// Package local runs a lab in Linux namespaces, as any user and with no route out.
//
// Two processes are re-executed from the running binary. The keeper stays on the
// host, and owns the one thing that a lab makes there: a cgroup. The supervisor is
// the first process of new user, mount, network and PID namespaces, so everything
// in the lab ends with it.
package local
