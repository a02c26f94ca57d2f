package node

import "embed"

// Source is the code of the programs under cmd. It is embedded so that they can
// be built, small and static, for a user who has no checkout.
//
//go:embed contract.go cmd glue machine
var Source embed.FS
