package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestImportedDemandFeedsForecastsAndNothingElse(t *testing.T) {
	c := newCluster(t).start()
	c.quotaAfter(1)
	records := "JobID|Account|Start|ElapsedRaw|AllocTRES\n"
	for i := range 2 * 48 {
		records += fmt.Sprintf("%d|default|%d|60|gres/gpu=3\n",
			i+1, time.Now().Add(-time.Duration(i+1)*30*time.Minute).Unix())
	}
	file := c.write("sacct.txt", records)
	imported := func(args ...string) *ebbv1.PoolImport {
		printed := c.ebb(append([]string{"import", "demand", "-o", "json"}, args...)...)
		return decode[ebbv1.DemandImport](t, printed).GetPools()[0]
	}
	dry, first, again := imported(file, "--dry-run"), imported(file), imported(file)
	if dry.GetDaysChanged() != 0 || first.GetDaysChanged() < 2 || first.GetDaysChanged() != first.GetDays() ||
		first.GetPeakGpus() != 3 || again.GetDaysChanged() != 0 {
		t.Fatalf("a dry run gives %v, the import %v, and its repeat %v", dry, first, again)
	}
	eventually(t, "the forecast expects the bursts", func() bool {
		peak := decode[ebbv1.Forecast](t, c.ebb("forecast", "-o", "json")).GetPeaks()[0]
		return peak.GetEvidence() > 500 && peak.GetLevelGpus() == 0 && peak.GetQuantiles()[0].GetGpus() > 2
	})
	for _, e := range c.events() {
		if e.GetWriter() == "billing" || e.GetEvent().GetJobSubmitted() != nil {
			t.Errorf("the import brought %v", e)
		}
	}
	if said := c.ebb("events", "--type", "demand_imported"); strings.Count(said, "of past demand") != int(first.GetDays()) {
		t.Errorf("the log has %s", said)
	}
	if undone := imported("--undo"); undone.GetDaysChanged() != first.GetDays() {
		t.Errorf("undoing it gives %v", undone)
	}
	eventually(t, "the forecast has forgotten them", func() bool {
		return decode[ebbv1.Forecast](t, c.ebb("forecast", "-o", "json")).GetPeaks()[0].GetEvidence() < 100
	})
	c.ebb("audit", "rebuild-ledger")
	c.ebb("audit", "verify")
}
