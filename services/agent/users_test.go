package agent_test

import (
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
)

func TestAHungUserDatabaseHoldsUpOnlyItsOwnLaunches(t *testing.T) {
	a, err := agent.Open(agent.Options{Dir: t.TempDir(), FakeGPUs: new(1), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		a.UseAccounts(func(name string) (*account.Account, error) {
			if name == "hung" {
				asked.Add(1)
				<-t.Context().Done()
			}
			return nil, errors.New("no such user")
		})
		g := &gateway{reports: make(chan *ebbv1.NodeReport, 1000), assignments: make(chan *ebbv1.Assignment)}
		go a.Run(t.Context(), g, func() {}) //nolint:errcheck // it ends with the test
		orders := []*ebbv1.WorkerOrder{
			{Attempt: &ebbv1.AttemptId{Job: 1, Number: 1}, UnixUser: "hung"},
			{Attempt: &ebbv1.AttemptId{Job: 2, Number: 1}, UnixUser: "absent"},
		}
		start := time.Now()
		for _, want := range []struct {
			detail string
			after  time.Duration
		}{{"no such user", 0}, {`has not answered about the Unix user "hung"`, 30 * time.Second}} {
			for told := false; !told; g.answer(orders...) {
				since, report := time.Now(), <-g.reports
				if time.Since(since) > 5*time.Second || time.Since(start) > want.after+time.Second {
					t.Fatalf("a report came after %s, and %q is still not told after %s",
						time.Since(since), want.detail, time.Since(start))
				}
				for _, w := range report.GetWorkers() {
					told = told || strings.Contains(w.GetDetail(), want.detail)
				}
				g.reports <- report
			}
		}
		if asked.Load() != 1 {
			t.Errorf("the hung database was asked %d times, want once", asked.Load())
		}
	})
}
