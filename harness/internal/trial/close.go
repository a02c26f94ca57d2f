package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/reports"
)

// Fail settles the outcome as the harness's own failure, unless err says that a step has settled it.
func (t *Trial) Fail(err error) {
	if err != nil && !errors.Is(err, ErrOver) {
		t.Record.Outcome, t.Record.Detail = reports.Error, err.Error()
		_, t.Denied = errors.AsType[*eks.Denial](err)
	}
}

// spoil makes the trial an error, and keeps what it had seen below the reason.
func (t *Trial) spoil(err error) {
	if err != nil {
		t.Record.Outcome, t.Record.Detail = reports.Error, strings.TrimSpace(err.Error()+"\n"+t.Record.Detail)
	}
}

// Complete fills in the record from the cluster, which stays up. It makes an
// error of whatever the harness cannot vouch for.
func (t *Trial) Complete(ctx context.Context) {
	if t.Cluster == nil {
		return
	}
	t.Record.LabSeconds = reports.Seconds(t.Clock.Now())
	t.Record.Speed = math.Round(10*t.Record.LabSeconds/time.Since(t.opened).Seconds()) / 10
	if err := t.Cluster.Sound(ctx); err != nil {
		// Whatever the trial saw followed from this, and nothing more may answer.
		t.Record.Detail, t.Record.Findings = "", nil
		t.spoil(err)
	} else {
		t.spoil(t.doubt(ctx))
		for _, node := range t.Cluster.Nodes() {
			node.Preserve(ctx)
		}
		t.recordLab(ctx)
	}
	t.describe()
	t.recordNodes(ctx)
}

// doubt fails if what went wrong in the trial may not be the node's doing.
func (t *Trial) doubt(ctx context.Context) error {
	status, _ := t.Record.Judge()
	// A trial that expects no recovery passes on a dead node, which must be the fault's doing too.
	if status == reports.NotRun || status == reports.Pass && t.Record.Outcome != reports.NotRecovered {
		return nil
	}
	if err := t.Cluster.Disturbed(ctx); err != nil {
		return err
	}
	if t.fastForwards() {
		return t.doubtTheHost()
	}
	return nil
}

// usualWork is more wall time than a recovery takes on a host that is not busy.
const usualWork = 5 * time.Second

// doubtTheHost fails if the trial would have passed on a quicker host. Lab time
// runs at 1x while the lab computes, or waits for a core.
func (f *Flow) doubtTheHost() error {
	slowness := f.recovered.wall.Sub(f.since.wall) - usualWork
	if f.Record.Outcome != reports.Recovered || slowness <= 0 {
		return nil
	}
	quicker := f.Record
	quicker.RecoverySeconds = new(*f.Record.RecoverySeconds - slowness.Seconds())
	quicker.OutOfServiceSeconds = new(*f.Record.OutOfServiceSeconds - slowness.Seconds())
	if status, _ := quicker.Judge(); status != reports.Pass {
		return nil
	}
	return fmt.Errorf("the budget was missed by no more than the %s that this host was busy for; try a lower --parallel", slowness.Round(time.Second))
}

func (t *Trial) fastForwards() bool {
	return t.Lab != nil && t.Lab.RealtimeReason == "" && !t.Options.Settings.Realtime
}

// SaveLogs writes the control plane's logs, and each node's journal and evidence, into dir.
func (t *Trial) SaveLogs(ctx context.Context, dir string) {
	if t.Cluster == nil {
		return
	}
	t.Record.Logs = dir
	files := map[string]string{}
	if t.Lab != nil {
		logs, _ := t.Lab.Logs(ctx, false) // a lab that has died has said why already
		for name, log := range logs {
			files[name+".log"] = t.Filter.Log(log)
		}
	}
	for _, node := range t.Cluster.Nodes() {
		e := node.Known()
		if t.Lab != nil {
			e.Authenticator, _ = t.Cluster.Authenticator(ctx, node.ID) // as above
		}
		e = t.Filter.Evidence(e)
		encoded, err := json.Marshal(e)
		t.spoil(err)
		files[node.ID+".log"], files[node.ID+".evidence.json"] = e.Journal.String(), string(encoded)+"\n"
	}
	t.spoil(textfile.WriteAll(dir, files))
}

// TakeDown ends the lab or, on EKS, deletes everything that the trial made.
func (t *Trial) TakeDown(ctx context.Context) (err error) {
	if t.Cluster != nil {
		err = t.Cluster.Close(ctx)
	}
	if t.Lab != nil {
		err = errors.Join(err, t.Lab.Close())
	}
	return err
}

// Close takes everything down, and returns the record.
func (t *Trial) Close(ctx context.Context) reports.Trial {
	t.spoil(t.TakeDown(ctx))
	return t.Finished()
}

// Finished returns the record as it may be shown.
func (t *Trial) Finished() reports.Trial {
	record := &t.Record
	if record.Outcome != reports.Recovered {
		record.RecoverySeconds, record.RecoveredAt = nil, nil
	}
	record.WallSeconds = reports.Seconds(time.Since(t.began))
	record.Rewrite(t.Filter.Text)
	return *record
}

// FilesRead lists the files of the image that any node read.
func (t *Trial) FilesRead() (paths []string) {
	if t.Cluster != nil {
		for _, node := range t.Cluster.Nodes() {
			paths = append(paths, node.FilesRead...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
