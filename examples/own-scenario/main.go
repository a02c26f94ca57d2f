// Command own-scenario is eksdrill with a scenario of one's own.
package main

import "github.com/eksdrill/eksdrill/harness/cli"

func main() { cli.Main() }
