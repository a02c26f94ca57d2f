//go:build !linux

package clock

import "time"

func pause(d time.Duration) { time.Sleep(d) }
