//go:build amd64

package clock

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// TestMain doubles as the daemon under test, which obeys a word on each line.
func TestMain(m *testing.M) {
	if os.Getenv("CLOCK_TEST_DAEMON") == "" {
		goleak.VerifyTestMain(m)
	}
	started, hour := time.Now(), time.After(time.Hour)
	fmt.Println("set")
	go func() {
		<-hour
		os.Exit(0)
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "spin" {
			for range 20 { // more than there are threads to spare
				running := make(chan struct{})
				go func() {
					runtime.LockOSThread()
					close(running)
					<-hour
				}()
				<-running
			}
			go func() {
				for runtime.LockOSThread(); time.Since(started) > 0; { // at work for good
				}
			}()
		}
		fmt.Println(int64(time.Since(started)), time.Now().Round(0).Sub(started.Round(0)).Nanoseconds())
	}
	<-hour
}

type child struct {
	*exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

type testLab struct {
	t        *testing.T
	children []child
	census   *Census
	clock    *Clock
}

func newTestLab(t *testing.T) *testLab {
	t.Helper()
	l := &testLab{t: t}
	l.census = NewCensus(func() (members []Member) {
		for _, c := range l.children {
			members = append(members, Member{PID: c.Process.Pid})
		}
		return members
	})
	l.clock = New(l.census)
	return l
}

func daemonCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env = []string{"CLOCK_TEST_DAEMON=1"}
	return command
}

// start returns once the command has printed a line.
func (l *testLab) start(command *exec.Cmd) child {
	in, _ := command.StdinPipe()
	out, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() { _ = command.Wait() })
	c := child{command, in, bufio.NewReader(out)}
	_, _ = c.out.ReadString('\n')
	l.children = append(l.children, c)
	return c
}

// ask returns how far the daemon's monotonic and wall clocks have moved.
func (c child) ask(word string) (monotonic, wall time.Duration) {
	fmt.Fprintln(c.in, word)
	_, _ = fmt.Fscanln(c.out, &monotonic, &wall)
	return monotonic, wall
}

func (l *testLab) mustHold(why string) {
	l.t.Helper()
	if skips, err := l.clock.Advance(l.t.Context(), time.Hour); skips != nil || err != nil {
		l.t.Errorf("made %d steps while %s, %v", len(skips), why, err)
	}
}

func total(skips []Skip) (sum time.Duration) {
	for _, skip := range skips {
		sum += skip.By
	}
	return sum
}

// With one daemon left behind, caches and keep-alives disagree about the time.
func TestAllDaemonsMoveTogether(t *testing.T) {
	l := newTestLab(t)
	early := l.start(daemonCommand(t))
	first := total(advance(t, l.clock, 5*time.Minute))
	late := l.start(daemonCommand(t))
	second := total(advance(t, l.clock, 10*time.Minute))
	for daemon, want := range map[child]time.Duration{early: first + second, late: second} {
		// The date is the lab's for both, and neither's timers have noticed the time before it joined.
		monotonic, date := daemon.ask("time")
		if date < first+second-time.Second || monotonic < want || monotonic > want+date-first-second+time.Second {
			t.Errorf("%s was skipped, and a daemon has moved by %s, and its date by %s", want, monotonic, date)
		}
	}
}

// With a list of threads kept from earlier, a daemon at work would look idle.
func TestANewThreadHoldsTheClock(t *testing.T) {
	l := newTestLab(t)
	daemon := l.start(daemonCommand(t))
	advance(t, l.clock, time.Minute)
	daemon.ask("spin")
	l.mustHold("a thread was running")
}

// Outside a machine a sleep waits in the kernel, and would be stretched.
func TestAWaitThatIsNotOnTheClockHoldsIt(t *testing.T) {
	l := newTestLab(t)
	l.start(exec.CommandContext(t.Context(), "sh", "-c", "echo; exec sleep 1000"))
	l.mustHold("a script was sleeping")
}

func TestAScriptThatWaitsForAnotherProcessDoesNot(t *testing.T) {
	l := newTestLab(t)
	l.start(exec.CommandContext(t.Context(), "bash", "-c", "echo; read -r line"))
	if skipped := total(advance(t, l.clock, time.Minute)); skipped < time.Second {
		t.Errorf("skipped only %s", skipped)
	}
}

// A script that polls ends a process on every round.
func TestAnEndingProcessHoldsTheClockOnlyUntilItIsGone(t *testing.T) {
	l := newTestLab(t)
	ended := l.start(exec.CommandContext(t.Context(), "true"))
	if err := unix.Waitid(unix.P_PID, ended.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	l.census.refresh()
	zombie := l.census.known[ended.Process.Pid]
	zombie.seen = time.Now().Add(time.Hour) // so that it cannot be given up on
	l.mustHold("a process was about to wake its parent")
	l.census.lately, l.children = []*process{zombie}, nil
	if busy, _, err := l.census.Survey(); err != nil || busy == zombie.name {
		t.Errorf("a process that is gone still holds the clock, %v", err)
	}
}

func TestSelfCheck(t *testing.T) {
	if err := SelfCheck(t.Context(), daemonCommand(t)); err != nil {
		t.Error(err)
	}
	if SelfCheck(t.Context(), exec.CommandContext(t.Context(), "true")) == nil {
		t.Error("it passed on a process that never waited")
	}
}
