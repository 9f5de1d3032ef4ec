package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/preemptioncost"
	"github.com/ebb-scheduler/ebb/services/quotaallocator"
)

// emptyStates returns each thing that there are snapshots of, as of an empty log.
func emptyStates() map[string]snapshot.State {
	return map[string]snapshot.State{
		"placement": placement.New(), "billing": billing.New(), "delivery": delivery.NewState(),
		"demand-estimator": demandestimator.New(nil, nil), "quota-allocator": quotaallocator.New(nil),
		"preemption-cost": preemptioncost.New(nil), "gateway": new(gateway.Registrar), "view": gateway.EmptyView(10),
	}
}

func (d *daemon) saidOfEverySnapshot(words string) bool {
	said := d.said()
	for kind := range emptyStates() {
		if !strings.Contains(said, fmt.Sprintf("%s of=%s ", words, kind)) {
			return false
		}
	}
	return true
}

func TestARestartGoesOnFromSnapshots(t *testing.T) {
	c := newCluster(t)
	w := newWorkload(time.Now().Add(-time.Hour))
	closeLog := w.open(t, c.path("data/nats"))
	w.wave(time.Second)
	closeLog()

	c.start("--verbose")
	eventually(t, "every part has a snapshot", func() bool { return c.up.saidOfEverySnapshot("took a snapshot") })
	running := c.submit("--gpus 1 --gpu-model FAKE", "await finish")
	c.awaitState(running, ebbv1.State_STATE_RUNNING)
	before := c.ebb("job", "7", "-o", "json")
	c.up.end(syscall.SIGKILL)

	c.start("--verbose")
	if !c.up.saidOfEverySnapshot("starting from a snapshot") || strings.Contains(c.up.said(), "snapshot is ignored") {
		t.Error("a part did not start from its snapshot")
	}
	if after := c.ebb("job", "7", "-o", "json"); after != before {
		t.Errorf("a job that the snapshots hold was\n%s\nand is\n%s", before, after)
	}
	c.write("finish", "")
	c.ebb("wait", running)
	if attempts := c.rated(running); len(attempts) != 1 || running != fmt.Sprint(jobsInAWave+1) {
		t.Errorf("job %s had the attempts %v", running, attempts)
	}
	c.stopAndAudit()
}

func TestStateDoesNotGrowWithFinishedJobs(t *testing.T) {
	t.Parallel()
	w := newWorkload(time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC))
	defer w.open(t, t.TempDir())()
	states := emptyStates()
	const jobs = 600 // enough for each user to have as many run times as are kept
	var read events.Position
	sizesAfterMore := func() map[string]int {
		for range jobs / jobsInAWave {
			w.wave(time.Second)
		}
		for commit, err := range codec.DecodeCommits(w.log.Read(t.Context(), read)) {
			must(0, err)
			for _, state := range states {
				must(0, snapshot.Fold(state, commit))
			}
			read = events.Position(commit.Position)
		}
		sizes := map[string]int{}
		for kind, state := range states {
			sizes[kind] = len(must(state.MarshalBinary()))
		}
		return sizes
	}
	before, after := sizesAfterMore(), sizesAfterMore()
	for kind := range states {
		allowed := 1 // bytes for each job
		if kind == "placement" {
			allowed = 64 // a request id for a day, and a shape until it has 8,192
		}
		if after[kind]-before[kind] >= allowed*jobs {
			t.Errorf("%d more jobs took the snapshot of %s from %d bytes to %d", jobs, kind, before[kind], after[kind])
		}
	}
}
