package simulator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func TestPastDemandIsWhatJobsHeldWhileTheFileIsWhole(t *testing.T) {
	const records = `JobID|Account|Submit|Start|End|AllocTRES
1|robots|2026-02-01T00:00:00|2026-02-01T00:00:00|Unknown|gres/gpu:a100=4
2|robots|2026-03-01T20:00:00|2026-03-01T20:00:00|2026-03-01T23:46:00|gres/gpu:a100=64
3|nobody|2026-03-01T23:00:00|2026-03-01T23:51:00|2026-03-01T23:52:00|gres/gpu:a100=2
4|robots|2026-03-01T23:58:00|2026-03-01T23:58:00|2026-03-02T00:20:00|gres/gpu=1
5|robots|2026-03-02T00:06:00|2026-03-02T00:06:00|2026-03-02T00:20:00|gres/gpu:t4=1
`
	path := filepath.Join(t.TempDir(), "sacct.txt")
	if err := os.WriteFile(path, []byte(records), 0o600); err != nil {
		t.Fatal(err)
	}
	days, sentences, err := simulator.PastDemand(simulator.DemandOptions{
		Path: path, Now: time.Date(2026, 3, 9, 0, 0, 0, 0, time.UTC), Pools: []work.Pool{"A100-80GB"},
		Budgets: config.Budgets{{Path: "speech"}, {Path: "vision"}, {Path: "vision/robots"}}.Identify(nil, 0),
	})
	const want = "[{A100-80GB 2026-03-01 23:50:00 +0000 UTC {[4 4] [68 6]} [{2 {[4 4] [68 4]}}]} {A100-80GB 2026-03-02 00:00:00 +0000 UTC {[5 5] [5 5]} [{2 {[5 5] [5 5]}}]}]"
	if got := fmt.Sprint(days); got != want || err != nil {
		t.Errorf("got %s, %v; expected %s", got, err, want)
	}
	if said := strings.Join(sentences, " "); !strings.Contains(said, "exactly one pool: t4 (1)") ||
		!strings.Contains(said, "not for any organization: nobody (1)") {
		t.Errorf("it says %s", said)
	}
}
