package scenarios

import (
	"testing"

	_ "github.com/onsi/ginkgo/v2" // without it, the ginkgo command drops its flags

	"github.com/eksdrill/eksdrill/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScenarios(t *testing.T) { harness.RunScenarios(t) }
