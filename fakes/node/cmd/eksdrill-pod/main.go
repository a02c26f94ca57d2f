// Command eksdrill-pod is the one file in a lab's container images. Like
// busybox it goes by the name it is called under, and knows just what the pod
// sandbox and the probe need.
package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	args := os.Args[1:]
	switch filepath.Base(os.Args[0]) {
	case "echo":
		write([]byte(strings.Join(args, " ") + "\n"))
	case "tail":
		content, err := os.ReadFile(os.Args[len(os.Args)-1])
		if err != nil {
			write([]byte(err.Error() + "\n"))
			os.Exit(1)
		}
		write(content)
		pause()
	case "pause":
		pause()
	default:
		os.Exit(1)
	}
}

func write(text []byte) {
	if _, err := os.Stdout.Write(text); err != nil {
		os.Exit(1)
	}
}

func pause() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	<-stop
}
