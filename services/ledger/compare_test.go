package ledger_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

func (f *fixture) compare() (findings []*ebbv1.Finding) {
	for stretch := (&busv1.Stretch{Through: uint64(f.writer.Last())}); stretch.GetAfter() < stretch.GetThrough(); {
		part := must(bus.Ledger.Call(f.t.Context(), natsadapter.Caller(f.conn),
			&busv1.Command{Kind: &busv1.Command_CompareLedger{CompareLedger: stretch}})).GetComparison()
		findings, stretch.After = append(findings, part.GetFindings()...), part.GetPosition()
	}
	return findings
}

// awaitWhole returns once a running ledger service has written the whole log.
func (f *fixture) awaitWhole() {
	for range time.Tick(20 * time.Millisecond) {
		if mark, _ := f.Watermark(f.t.Context()); mark.Position == f.writer.Last() {
			return
		}
	}
}

func (f *fixture) empty() error {
	command := &busv1.Command{Kind: &busv1.Command_EmptyLedger{EmptyLedger: &ebbv1.RebuildLedgerRequest{}}}
	_, err := bus.Ledger.Call(f.t.Context(), natsadapter.Caller(f.conn), command)
	return err
}

func (f *fixture) rebuild() {
	must(0, f.empty())
	f.awaitWhole()
}

func (f *fixture) wantNoFindings() {
	f.t.Helper()
	if findings := f.compare(); len(findings) > 0 {
		f.t.Fatalf("a whole ledger has findings: %v", findings)
	}
}

func TestEveryAlteredRowIsNamedAndARebuildMendsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitAtRandom()
	defer f.run(natstest.Logger(t))()
	f.awaitWhole()
	f.exec("INSERT INTO attempts SELECT * FROM attempts WHERE position = 3") // as after a crash
	f.wantNoFindings()

	var want []string
	for _, c := range []struct{ sql, finding string }{
		{
			"ALTER TABLE job_events UPDATE event = 'x' WHERE position = 4 AND idx = 0 SETTINGS mutations_sync = 1",
			`table job_events, the row of commit 4, event 0: event is "x", but the log implies "`,
		},
		{
			"INSERT INTO attempts SELECT * REPLACE ('eve' AS user, 9 AS budget) FROM attempts WHERE position = 5",
			`table attempts, the row of commit 5, event 0: budget is 9, but the log implies 0; user is "eve", but the log implies ""`,
		},
		{"DELETE FROM attempts WHERE position = 6", "table attempts, the row of commit 6, event 0: it is missing"},
		{
			"DELETE FROM reports WHERE position = 8 AND idx = 2",
			"table reports, the row of commit 8, event 2: it is missing",
		},
		{
			"INSERT INTO charges (position, idx) VALUES (7, 1)",
			"table charges, the row of commit 7, event 1: the log implies no such row",
		},
		{
			"INSERT INTO demand (position) VALUES (0)",
			"table demand, the row of commit 0, event 0: the log has no such commit",
		},
		{
			"INSERT INTO job_events (position) VALUES (999)",
			"table job_events, the row of commit 999, event 0: the log has no such commit",
		},
	} {
		f.exec(c.sql)
		want = append(want, c.finding)
	}
	var got []string
	for _, finding := range f.compare() {
		got = append(got, finding.GetMessage())
		if finding.GetPosition() == 5 &&
			fmt.Sprint(finding.GetTable(), finding.GetColumns()) != "attempts[budget user]" {
			t.Errorf("the finding is not placed: %v", finding)
		}
	}
	for _, finding := range want {
		if all := strings.Join(got, "\n"); !strings.Contains(all, finding) || len(got) != len(want) {
			t.Errorf("want %d findings, with %q, but got:\n%s", len(want), finding, all)
		}
	}

	f.exec("TRUNCATE TABLE demand")
	if got := len(f.compare()); got != audit.MaxFindings {
		t.Errorf("there are %d findings, want the limit", got)
	}
	f.exec("INSERT INTO watermark (position, hash) VALUES (999, 'x')")
	if got := f.compare(); len(got) != 1 || got[0].GetTable() != "watermark" {
		t.Errorf("got %v, want the watermark to be named", got)
	}
	if err := f.empty(); err == nil || !strings.Contains(err.Error(), "last copy") {
		t.Errorf("emptying a ledger that is ahead of the log returned %v", err)
	}
	f.exec("DELETE FROM watermark WHERE position = 999")

	f.exec("DROP TABLE charges")
	f.exec("CREATE TABLE operators_own (n UInt8) ENGINE = Memory")
	f.rebuild()
	f.wantNoFindings()
	f.agree(uint64(f.writer.Last()), january.Add(-time.Hour))
	f.exec("SELECT * FROM operators_own")
}

func TestADatabaseThatIsDroppedWhileTheLogIsQuietIsRebuilt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitAtRandom()
	defer f.run(natstest.Logger(t))()
	f.awaitWhole()
	f.dropDatabase()
	f.awaitWhole()
	f.wantNoFindings()
}
