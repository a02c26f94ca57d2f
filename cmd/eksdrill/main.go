// Command eksdrill reproduces EKS node failures, and measures recovery.
package main

import (
	"github.com/eksdrill/eksdrill/harness/cli"
	_ "github.com/eksdrill/eksdrill/scenarios"
)

func main() { cli.Main() }
