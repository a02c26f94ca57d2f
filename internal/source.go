// Package internal holds what is true of AWS itself, which the harness and the
// fakes both need.
package internal

import "embed"

// Source is the code that the programs on a lab's machines import from here.
//
//go:embed ekstoken trace userdata
var Source embed.FS
