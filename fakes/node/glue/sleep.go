package glue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// Sleep is sleep(1) on the lab's clock.
func Sleep(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("missing operand")
	}
	const forever = 365 * 24 * 3600
	var seconds float64
	for _, arg := range args {
		number := strings.TrimRight(arg, "smhd")
		unit, known := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[arg[len(number):]]
		value, err := strconv.ParseFloat(number, 64)
		if err != nil || !known || value < 0 || math.IsNaN(value) {
			return fmt.Errorf("invalid time interval %q", arg)
		}
		seconds += value * unit
	}
	return sleep(ctx, time.Duration(min(seconds, forever)*float64(time.Second)))
}

func sleep(ctx context.Context, duration time.Duration) error {
	reply, err := callLab(ctx, node.SleepPath, strings.NewReader(duration.String()))
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

func callLab(ctx context.Context, path string, body *strings.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+node.MetadataAddr+path, body)
	if err != nil {
		return nil, err
	}
	// Not the default transport, which would follow a proxy that user data has set.
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}
