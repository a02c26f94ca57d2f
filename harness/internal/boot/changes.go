package boot

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// Changes are how a scenario's instance differs from a healthy one.
type Changes struct {
	// Before and After are shell lines around the bootstrap. On AL2023, where
	// kubelet starts after all scripts, both come before it.
	Before, After string
	// OtherCA and OtherEndpoint replace the cluster's.
	OtherCA, OtherEndpoint string
	KubeletFlags           []string
	// KubeletConfig is members of kubelet's configuration, in JSON.
	KubeletConfig string
}

// OnTopOf makes the changes in user data that has a bootstrap of its own, or says why it cannot.
func (c Changes) OnTopOf(parts Parts, family eksami.Family) (Parts, error) {
	parts = slices.Clone(parts)
	changesArguments := c.OtherCA+c.OtherEndpoint != "" || len(c.KubeletFlags) > 0
	var err error
	switch {
	case family == eksami.AL2 && changesArguments:
		return nil, errors.New("it changes the arguments of bootstrap.sh, which your script calls itself")
	case family == eksami.AL2:
		parts, err = c.beforeBootstrapScript(parts)
	default:
		parts, err = c.beforeNodeadm(parts, changesArguments || c.KubeletConfig != "")
	}
	if c.After != "" {
		parts = append(parts, scriptPart("zz-eksdrill", c.After))
	}
	return parts, err
}

// scriptPart takes a name, since cloud-init runs scripts in the order of their names.
func scriptPart(name, lines string) userdata.Part {
	return userdata.Part{Type: userdata.Shell, Filename: name, Body: "#!/bin/bash\nset -o errexit\n" + lines + "\n"}
}

// beforeBootstrapScript goes into the script itself, so that a step that dies keeps it from its bootstrap.
func (c Changes) beforeBootstrapScript(parts Parts) (Parts, error) {
	steps := strings.TrimSpace(render("steps", Script{Changes: c}))
	if steps == "" {
		return parts, nil
	}
	index := slices.IndexFunc(parts, func(p userdata.Part) bool {
		return p.Type == userdata.Shell && shellShebang.MatchString(p.Body) && strings.Contains(p.Body, "bootstrap.sh")
	})
	if index < 0 {
		return nil, errors.New("it adds a step before the bootstrap, which is not in a shell script of its own")
	}
	// On the line of the first command, so that no line changes its number.
	shebang, rest, _ := strings.Cut(parts[index].Script(), "\n")
	oneLine := "eval \"$(echo " + base64.StdEncoding.EncodeToString([]byte(steps)) + " | base64 -d)\"; "
	parts[index].Body = shebang + "\n" + oneLine + rest
	return parts, nil
}

var shellShebang = regexp.MustCompile(`^#!.*\b(ba)?sh\b`)

// beforeNodeadm adds a NodeConfig, whose values win as it comes last.
func (c Changes) beforeNodeadm(parts Parts, configures bool) (Parts, error) {
	if configures {
		if !slices.ContainsFunc(parts, func(p userdata.Part) bool { return p.Type == userdata.NodeConfig }) {
			return nil, errors.New("it changes the NodeConfig, which your script writes itself")
		}
		parts = append(parts, userdata.Part{Type: userdata.NodeConfig, Body: render("nodeconfig.yaml", Script{Changes: c})})
	}
	if c.Before != "" {
		parts = append(parts, scriptPart("00-eksdrill", c.Before))
	}
	return parts, nil
}
