// Package e2e tests the eksdrill command as users run it, with real labs.
package e2e

import (
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestMain(m *testing.M) { program.Main(m) }
