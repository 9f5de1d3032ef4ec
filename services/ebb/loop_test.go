package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

// quotaAfter waits for a quota that was decided on a ledger that had reached a position.
func (c *cluster) quotaAfter(position uint64) (found *ebbv1.QuotaPublished) {
	c.t.Helper()
	eventually(c.t, "a quota is published", func() bool {
		for _, logged := range c.events() {
			found = logged.GetEvent().GetQuotaPublished()
			if found.GetLedgerPosition() >= position {
				return true
			}
		}
		return false
	})
	return found
}

func headroom(q *ebbv1.QuotaPublished) int64 {
	return q.GetAllowances()[0].GetSteps()[0].GetHeadroomGpuMillis()
}

func TestTheLoopCloses(t *testing.T) {
	c := newCluster(t).start()
	if before := c.quotaAfter(1); headroom(before) != 0 || before.GetFeedback().GetEvictions() != 0 {
		t.Fatalf("the first quota is %v", before)
	}

	spot := c.submit("--class spot --gpus 4",
		`echo "attempt $EBB_ATTEMPT has $CUDA_VISIBLE_DEVICES"; [ $EBB_ATTEMPT = 2 ] || await never`)
	if len(c.job(spot).GetAttempts()) != 1 {
		t.Fatal("the spot job was not placed at once")
	}
	eventually(t, "the spot job has begun", func() bool { return c.ebb("logs", spot) != "" })
	hp := c.submit("--class hp --gpus 4", "await release")
	c.awaitState(hp, ebbv1.State_STATE_RUNNING)
	if job := c.job(spot); job.GetState() != ebbv1.State_STATE_QUEUED ||
		!strings.Contains(job.GetReason(), "spot quota") {
		t.Errorf("while hp runs, the spot job is %v: %s", job.GetState(), job.GetReason())
	}
	c.write("release", "")
	c.ebb("wait", hp)
	c.ebb("wait", spot)

	attempts := c.rated(spot)
	if first := attempts[0]; len(attempts) != 2 || first.GetOutcome() != ebbv1.Outcome_OUTCOME_EVICTED ||
		first.GetEvictedFor() != hp ||
		first.GetChargeMicros() != 0 || first.GetWaiver() != ebbv1.Waiver_WAIVER_GUARANTEE_BROKEN {
		t.Fatalf("the attempts are %v", attempts)
	}
	if second := attempts[1]; second.GetOutcome() != ebbv1.Outcome_OUTCOME_SUCCEEDED || second.GetChargeMicros() <= 0 {
		t.Errorf("the second attempt is %v", second)
	}
	if got, want := c.ebb("logs", spot), "attempt 1 has 0,1,2,3\nattempt 2 has 0,1,2,3"; got != want {
		t.Errorf("the output is %q", got)
	}

	var evictedAt uint64
	for _, logged := range c.events() {
		if logged.GetEvent().GetAttemptEnded().GetOutcome() == ebbv1.Outcome_OUTCOME_EVICTED {
			evictedAt = logged.GetPosition()
		}
	}
	// The allocator takes its counts from ClickHouse alone.
	if after := c.quotaAfter(evictedAt); after.GetFeedback().GetBrokenGuarantees() != 1 || headroom(after) != 1000 {
		t.Errorf("the next quota is %v", after)
	}
	usage := decode[ebbv1.Usage](t, c.ebb("usage", "--by", "class", "-o", "json")).GetRows()
	if len(usage) != 2 || usage[1].GetAttempts() != 2 || usage[1].GetChargeMicros() != attempts[1].GetChargeMicros() {
		t.Errorf("the usage is %v", usage)
	}
	c.stopAndAudit()
}

func TestJobsRunWithoutTheEngineAndTheLedgerCatchesUp(t *testing.T) {
	c := newCluster(t)
	withEngine := c.env
	c.env = append(slices.Clone(c.env), engine.LibraryVariable+"=/nowhere/libchdb.so")
	c.start()
	job := c.submit("--class spot", "true")
	c.ebb("wait", job)
	charge := c.rated(job)[0].GetChargeMicros()

	_, complaint, code := c.try("usage")
	for _, said := range []string{complaint, c.up.said()} {
		if code != 1 || !strings.Contains(said, "/nowhere/libchdb.so, where there is no file") ||
			!strings.Contains(said, "--clickhouse") {
			t.Errorf("exit code %d, and no cause or remedy in: %s", code, said)
		}
	}

	c.up.end(syscall.SIGTERM)
	c.env = withEngine
	c.start()
	c.quotaAfter(1)
	if usage := decode[ebbv1.Usage](t, c.ebb("usage", "-o", "json")).GetRows(); len(usage) != 1 ||
		usage[0].GetChargeMicros() != charge {
		t.Errorf("the usage is %v, want a charge of %d", usage, charge)
	}
}
