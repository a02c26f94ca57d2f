package main

import (
	"testing"

	"github.com/eksdrill/eksdrill/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScenarios(t *testing.T) { harness.RunScenarios(t) }
