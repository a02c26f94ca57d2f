//go:build kind

// Package kind holds the end-to-end tests that need a container engine.
package kind

import (
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestMain(m *testing.M) { program.Main(m) }
