package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// bootOutput is what user data and nodeadm printed, without bash's xtrace.
func bootOutput(e evidence.Node) evidence.Journal {
	return e.Journal.Where(func(line evidence.Entry) bool {
		ofBoot := slices.Contains(evidence.BootUnits(), line.Unit) || line.Source == "cloud-init" || line.Source == "nodeadm"
		return ofBoot && line.PID != 1 && !strings.HasPrefix(line.Text, "+")
	})
}

func explainUserData(e evidence.Node) Diagnosis {
	d, matched := match(reports.StageUserData, bootOutput(e))
	switch {
	case matched && d.Cause.Certain:
		return d.at(e.Trace.Failed)
	case e.EC2.PoweredOff():
		return poweredOff(e)
	case e.Booting():
		return unfinished(e, Broken)
	case matched:
		return d.at(e.Trace.Failed)
	case e.Unit("cloud-final").State == "active" && e.Unit("nodeadm-config").State != "failed":
		return found(Broken, "no-bootstrap", evidence.Told("user data has ended well, and kubelet was never started"))
	}
	return found(Broken, "user-data-failed", lastWordOfBoot(e)).at(e.Trace.Failed)
}

func poweredOff(e evidence.Node) Diagnosis {
	return found(Broken, "powered-off", evidence.Told("the instance has powered itself off")).at(e.Trace.Current)
}

// lastWordOfBoot is the line that best shows why a unit of the boot failed.
func lastWordOfBoot(e evidence.Node) evidence.Quote {
	if d, matched := match(reports.StageUserData, bootOutput(e)); matched {
		return d.Evidence
	}
	failures := e.Journal.Where(func(line evidence.Entry) bool {
		return line.Change == evidence.Failed && slices.Contains(evidence.BootUnits(), line.Unit)
	})
	if len(failures) == 0 {
		return evidence.Told("cloud-final.service is %s", cmp.Or(e.Unit("cloud-final").State, "not known"))
	}
	return failures[0].Line()
}

// unfinished judges user data that is still running.
func unfinished(e evidence.Node, verdict Verdict) Diagnosis {
	const loop = 3
	ran := reports.Duration(e.At.Sub(e.Launched).Round(time.Second).Seconds())
	switch {
	case e.Trace.Visits >= loop && e.At.Sub(e.Launched) >= BootLimit:
		return found(verdict, "endless-loop", evidence.Told("ran %d times in %s", e.Trace.Visits, ran)).at(e.Trace.Current)
	case e.Setup.InLab && e.Setup.OwnUserData:
		verdict = Inconclusive
	}
	return found(verdict, "blocked", evidence.Told("still running after %s", ran)).at(e.Trace.Current)
}

var (
	missingFile = regexp.MustCompile(`(/[^\s:'"‘’]+)['"’]?: [Nn]o such file or directory`)
	// What a machine with one user, no devices and no network refuses.
	refusedByLab = regexp.MustCompile(`Read-only file system|Operation not permitted|Permission denied|[Nn]o such file or directory|` +
		`Unit .* (not found|does not exist|not loaded)|invalid (user|group)|Invalid argument|Network is unreachable|RTNETLINK|^mount: `)
)

// ranWithoutFailure reports whether the scripts themselves handled every error that they printed, as with `|| true`.
func ranWithoutFailure(e evidence.Node) bool {
	failed := slices.ContainsFunc(evidence.BootUnits(), func(unit string) bool { return e.Unit(unit).State == "failed" })
	traced := e.Trace.Current.File != ""
	return traced && !failed && e.Trace.Failed.File == "" && e.Trace.Lacks == ""
}

// whatTheLabLacks finds something that a script asked for, and that the real AMI or network may have.
func whatTheLabLacks(e evidence.Node) (Diagnosis, bool) {
	if !e.Setup.InLab {
		return Diagnosis{}, false
	}
	d := found(Inconclusive, "lab-lacks", evidence.Told("a lab has no %s", e.Trace.Lacks)).at(e.Trace.LackedAt)
	d.Missing = e.Trace.Lacks
	if e.Trace.Lacks == "" {
		refused := bootOutput(e).Where(func(line evidence.Entry) bool { return refusedByLab.MatchString(line.Text) })
		if len(refused) == 0 {
			return Diagnosis{}, false
		}
		d.Evidence, d.Place = refused[0].Line(), e.Trace.Failed
		if file := missingFile.FindStringSubmatch(refused[0].Text); file != nil {
			d.Missing = file[1]
		}
	}
	if slices.Contains(e.Setup.Removed, d.Missing) || slices.Contains(e.Setup.Removed, "/usr/bin/"+d.Missing) {
		d.Verdict, d.Cause = Broken, Named("image-lacks")
	}
	return d, true
}
