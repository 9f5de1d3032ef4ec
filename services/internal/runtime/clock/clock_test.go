package clock_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
)

// A machine has a clock that can be set, and one that cannot.
type machine struct {
	*clock.Source
	*memory.Clock
	said bytes.Buffer
}

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func newMachine(wrongBy time.Duration) *machine {
	m := &machine{Clock: memory.NewClock(noon.Add(wrongBy))}
	m.Source = clock.NewSource(m.Clock)
	return m
}

func (m *machine) compare(t *testing.T, server time.Time) {
	t.Helper()
	read := func(context.Context) (time.Time, error) { return server, nil }
	if err := m.Compare(t.Context(), read, slog.New(slog.NewTextHandler(&m.said, nil))); err != nil {
		t.Fatal(err)
	}
}

func TestOneWrongClockIsReportedAndNotBelieved(t *testing.T) {
	for name, c := range map[string]struct{ machine, server time.Duration }{
		"a fast machine": {machine: 7 * time.Minute},
		"a fast server":  {server: 7 * time.Minute},
		"a slow machine": {machine: -7 * time.Minute},
		"a slow server":  {server: -7 * time.Minute},
	} {
		m := newMachine(c.machine)
		m.compare(t, noon.Add(c.server))
		m.Advance(time.Minute)
		if now := m.Now(noon); !now.Equal(noon.Add(time.Minute)) ||
			!strings.Contains(m.said.String(), "differs from that of NATS") {
			t.Errorf("with %s, a minute after noon it is %v, and the log says %q", name, now, m.said.String())
		}
	}
}

func TestALogThatIsSlightlyAheadDoesNotMakeAClockThatIsWeeksAheadBelieved(t *testing.T) {
	m := newMachine(0)
	m.compare(t, noon.AddDate(0, 0, 40))
	if now := m.Now(noon.Add(10 * time.Second)); !now.Equal(noon) {
		t.Errorf("at noon it is %v", now)
	}
}

func TestAClockThatIsSetWhileEbbRunsChangesNothing(t *testing.T) {
	m := newMachine(0)
	m.compare(t, noon)
	m.SetWall(noon.AddDate(0, 1, 0))
	m.Advance(time.Minute)
	m.compare(t, m.Wall()) // as under ebb up, where NATS has the same clock
	if now := m.Now(noon); !now.Equal(noon.Add(time.Minute)) || !strings.Contains(m.said.String(), "has been set") {
		t.Errorf("a minute after noon it is %v, and the log says %q", now, m.said.String())
	}
}

func TestTheLogsTimeReportsAJumpAndThenLosesItsLead(t *testing.T) {
	m := newMachine(0)
	log := clock.NewLogTime(m.Source, time.Time{})
	log.Read()
	log.Fold(noon.Add(7 * time.Minute))
	if r := log.Read(); r.Jump.Round(time.Minute) != 7*time.Minute || !r.Trusted.Equal(noon) {
		t.Errorf("after a commit from the future the reading is %+v", r)
	}
	m.Advance(100 * time.Minute)
	if r := log.Read(); r.Now.Sub(r.Trusted) != 6*time.Minute {
		t.Errorf("100 minutes later the lead is %s", r.Now.Sub(r.Trusted))
	}
	m.Advance(24 * time.Hour)
	if r := log.Read(); !r.Now.Equal(m.Wall()) {
		t.Errorf("a day later it is %v, and the log's time %v", m.Wall(), r.Now)
	}
}
