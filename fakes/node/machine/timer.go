//go:build linux

package machine

import (
	"context"
	"fmt"
	"time"
)

// Timer prints a line once it has set a timer for an hour, and returns when that
// fires. It is what the lab's clock is tried on before use.
func Timer(context.Context, []string) error {
	hour := time.After(time.Hour)
	_, err := fmt.Println("set")
	<-hour
	return err
}
