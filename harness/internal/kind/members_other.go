//go:build !linux

package kind

import (
	"context"
	"errors"

	"github.com/eksdrill/eksdrill/harness/internal/clock"
)

// No lab starts here: findEngine refuses first.
type members struct{}

func (s *substrate) follow(context.Context, string, bool) error { return errors.ErrUnsupported }

func (s *substrate) Processes(context.Context) (clock.Processes, error) {
	return nil, errors.ErrUnsupported
}
