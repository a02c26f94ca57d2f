package glue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/eksdrill/eksdrill/internal/trace"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

const (
	cloudDir  = "/var/lib/cloud/instance"
	scriptDir = cloudDir + "/scripts"
)

// CloudInit runs user data in cloud-init's order. The stage "init" runs
// boothooks and bootcmd at every boot and write_files once; "final" runs the
// scripts, then runcmd, once.
func CloudInit(ctx context.Context, args []string) error {
	if err := os.Setenv("BASH_ENV", "/opt/eksdrill/trace.bash"); err != nil {
		return err
	}
	switch strings.Join(args, " ") {
	case "init":
		return cloudInitStage(ctx)
	case "final":
		if !firstTime("scripts_user") {
			return nil
		}
		scripts, _ := filepath.Glob(scriptDir + "/*")
		var failures []error
		for _, script := range scripts {
			failures = append(failures, runScript(ctx, script))
		}
		return errors.Join(failures...)
	}
	return lacks("cloud-init " + strings.Join(args, " "))
}

func cloudInitStage(ctx context.Context) error {
	parts, err := readUserData(ctx)
	if err != nil {
		return err
	}
	var failures []error
	var config userdata.Config
	for i, part := range parts {
		name := fmt.Sprintf("part-%03d", i+1)
		if part.Filename != "" {
			name = filepath.Base(part.Filename)
		}
		switch part.Type {
		case userdata.Boothook:
			body := strings.TrimLeft(strings.TrimPrefix(part.Script(), "#cloud-boothook"), "\n")
			failures = append(failures, writeAndRun(ctx, cloudDir+"/boothooks/"+name, body))
		case userdata.Shell:
			failures = append(failures, writeFile(filepath.Join(scriptDir, name), []byte(part.Script()), 0o700))
		case userdata.CloudConfig:
			next, err := userdata.ParseConfig(part.Body)
			failures = append(failures, err)
			mergeConfig(&config, next, part.MergeType)
		case userdata.NodeConfig: // nodeadm's
		case userdata.Unknown:
			if text := strings.TrimSpace(part.Body); text != "" {
				start := strings.Trim(fmt.Sprintf("%+.24q", text), `"`)
				Say("Unhandled non-multipart (%s) userdata: 'b'%s'...'", part.Type, start)
			}
		default:
			failures = append(failures, lacks("handler for user data of type "+part.Type))
		}
	}
	return errors.Join(append(failures, applyConfig(ctx, config))...)
}

// mergeConfig follows cloud-init's default, where a later list replaces an
// earlier one, unless the later part asks to append.
func mergeConfig(config *userdata.Config, next userdata.Config, header string) {
	how, _ := yaml.Marshal([]yaml.Node{next.Other["merge_how"], next.Other["merge_type"]}) // they were YAML
	appends := strings.Contains(header+string(how), "append")
	config.Bootcmd = mergeList(config.Bootcmd, next.Bootcmd, appends)
	config.WriteFiles = mergeList(config.WriteFiles, next.WriteFiles, appends)
	config.Runcmd = mergeList(config.Runcmd, next.Runcmd, appends)
	for _, key := range slices.Sorted(maps.Keys(next.Other)) {
		switch value := next.Other[key]; {
		case strings.HasPrefix(key, "merge_") || value.ShortTag() == "!!null":
		case key == "packages" && len(value.Content) > 0:
			note(trace.Lacks, "package manager for cloud-config's packages")
		default:
			note(trace.Unchecked, "cloud-config: "+key)
		}
	}
}

func mergeList[T any](earlier, later []T, appends bool) []T {
	if appends || later == nil {
		return append(earlier, later...)
	}
	return later
}

func applyConfig(ctx context.Context, config userdata.Config) error {
	var failures []error
	if config.Bootcmd != nil {
		failures = append(failures, writeAndRun(ctx, cloudDir+"/bootcmd", userdata.Script(config.Bootcmd)))
	}
	if firstTime("write_files") {
		for _, file := range config.WriteFiles {
			failures = append(failures, writeConfigFile(file))
		}
	}
	if config.Runcmd != nil {
		failures = append(failures, writeFile(scriptDir+"/runcmd", []byte(userdata.Script(config.Runcmd)), 0o700))
	}
	return errors.Join(failures...)
}

func writeConfigFile(file userdata.File) error {
	content, err := file.Bytes()
	if err != nil {
		return err
	}
	if file.Append {
		earlier, _ := os.ReadFile(file.Path)
		content = append(earlier, content...)
	}
	return errors.Join(writeFile(file.Path, content, file.Mode()), os.Chmod(file.Path, file.Mode()))
}

// firstTime marks a step as done before it runs, which is why a reboot does
// not repeat user data that died.
func firstTime(step string) bool {
	mark := cloudDir + "/sem/" + step
	if _, err := os.Stat(mark); err == nil {
		return false
	}
	return writeFile(mark, nil, 0o644) == nil
}

func writeAndRun(ctx context.Context, path, script string) error {
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/sh\n" + script
	}
	if err := writeFile(path, []byte(script), 0o700); err != nil {
		return err
	}
	return runScript(ctx, path)
}

var shebang = regexp.MustCompile(`^#![ \t]*([^ \t\n]+)[ \t]*([^\n]*)`)

func runScript(ctx context.Context, path string) error {
	script, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	command := []string{path}
	if line := shebang.FindStringSubmatch(string(script)); line != nil && !strings.Contains(line[0], "\r") {
		if _, err := os.Stat(line[1]); err != nil {
			return lacks("interpreter " + line[1])
		}
		// Amazon Linux's sh is bash, which reads BASH_ENV only under its own name.
		if filepath.Base(line[1]) == "sh" {
			command = slices.Concat([]string{"/bin/bash"}, strings.Fields(line[2]), command)
		}
	}
	if err := run(ctx, command[0], command[1:]...); err != nil {
		return fmt.Errorf("Failed running %s: %w", path, errors.Unwrap(err)) //nolint:staticcheck // cloud-init's words
	}
	return nil
}
