//go:build slow

// Package slow holds the end-to-end tests that take minutes each.
package slow

import (
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestMain(m *testing.M) { program.Main(m) }
