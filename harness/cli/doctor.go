package cli

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Args: cobra.NoArgs,
		Short: "Say what this host can run, and how to mend what it cannot",
		Long:  "Say what this host can run, and how to mend what it cannot.\nIt exits with 2 if the chosen backend cannot run. It calls AWS only with --cluster.",
	}
	s := settings.Defaults()
	bind(command, s.BindLab, s.BindCluster)
	build := command.Flags().Bool("build", false, "build the programs that a lab needs now, not at first use")
	command.RunE = func(command *cobra.Command, _ []string) (result error) {
		ctx := command.Context()
		if s.Cluster != "" {
			s.Backend = settings.EKS
		}
		if err := s.Validate(); err != nil {
			return err
		}
		tell := func(topic string, needed bool, good string, problem error) {
			if problem != nil {
				if good = "no: " + problem.Error(); needed {
					result = failure
				}
			}
			fmt.Fprintf(command.OutOrStdout(), "%-13s %s\n", topic, good)
		}
		for _, name := range []string{settings.Local, settings.Kind} {
			tell(name, name == s.Backend, "yes", backend.Check(ctx, settings.Settings{Backend: name}))
		}
		state, err := checkCluster(ctx, s)
		tell(settings.EKS, true, state, err)
		if runtime.GOOS != "linux" {
			return result
		}
		usual, _ := image.Load(image.Default) // built in
		programs, store := append(lab.Programs(s.Backend, usual), lab.Webhook), assets.Store{Own: s.Assets, Progress: command.ErrOrStderr()}
		if *build && result == nil {
			if _, err := store.Ensure(ctx, programs); err != nil {
				return err
			}
		}
		state, built, err := checkPrograms(store, programs)
		tell("programs", s.Backend != settings.EKS, state, err)
		state, err = checkClock(ctx, built)
		tell("fast-forward", false, state, err)
		tell("nodes", false, checkInotify(), nil)
		return result
	}
	return command
}

func checkCluster(ctx context.Context, s settings.Settings) (string, error) {
	if s.Cluster == "" {
		return "not checked; pass --cluster NAME", nil
	}
	connection, err := backend.OpenEKS(ctx, s)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("yes: Kubernetes %s, authentication mode %s", connection.Version, connection.AuthenticationMode), connection.Ready(ctx)
}

// checkPrograms also returns the path of eksdrill-node, if that is built.
func checkPrograms(store assets.Store, programs []string) (state, nodeProgram string, err error) {
	found, missing, err := store.Survey(programs)
	cache, _ := assets.CacheDir()
	if state = "yes: built, in " + cache; missing != nil {
		state = fmt.Sprintf("the first run will build %s, which takes minutes", strings.Join(missing, ", "))
	}
	return state, found["eksdrill-node"], err
}

func checkClock(ctx context.Context, nodeProgram string) (string, error) {
	if nodeProgram == "" {
		return "not checked until the programs are built", nil
	}
	if err := backend.CheckClock(ctx, nodeProgram); err != nil {
		return "", fmt.Errorf("%w; labs will run in real time", err)
	}
	return "yes", nil
}

func checkInotify() string {
	const perNode = 12
	setting, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_instances")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(setting)))
	state := fmt.Sprintf("about %d at once, over all labs", limit/perNode)
	if limit < 1024 {
		state += "; for more, run `sudo sysctl -w fs.inotify.max_user_instances=1024`"
	}
	return state
}
