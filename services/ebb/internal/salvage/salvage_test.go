package salvage

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/demo"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// busyLog returns an export of some hours of the demo, with its gangs, evictions and charges.
func busyLog(t *testing.T) []byte {
	s := must(server.NewServer(&server.Options{
		DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, MaxPayload: 8 << 20,
	}))
	s.Start()
	defer s.Shutdown()
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(s)))
	defer conn.Close()
	log := must(integrity.OpenLog(t.Context(), conn, 1, nil))
	from := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)
	must(0, demo.WritePast(t.Context(), log, from, from.Add(8*time.Hour)))
	var export bytes.Buffer
	must(log.Export(t.Context(), &export))
	return export.Bytes()
}

// charges returns what each job of a log was charged, and which jobs have ended.
func charges(export io.Reader) (charged map[work.JobID]money.Micros, ended map[work.JobID]bool) {
	charged, ended = map[work.JobID]money.Micros{}, map[work.JobID]bool{}
	for commit, err := range codec.DecodeCommits(events.ReadExport(export)) {
		for _, e := range must(commit.Events, err) {
			switch e := e.(type) {
			case event.JobSubmitted:
				charged[e.Job] = 0
			case event.ChargePosted:
				charged[e.ID.Attempt.Job] += e.Amount
			case event.JobEnded:
				ended[e.Job] = true
			}
		}
	}
	return charged, ended
}

func names(report *ebbv1.Repair, id uint64) bool {
	covers := func(r *ebbv1.Range) bool { return r.GetFirst() <= id && id <= r.GetLast() }
	return slices.ContainsFunc(report.GetJobs(), func(j *ebbv1.RepairedJob) bool { return j.GetId() == id }) ||
		slices.ContainsFunc(slices.Concat(report.GetVanishedJobs(), report.GetUncertainJobs()), covers)
}

// dropSome leaves out up to three runs of commits. It spares the first, which hold the config and the nodes.
func dropSome(commits []backup.Message, random *rand.Rand) []backup.Message {
	left := slices.Clone(commits)
	for range 1 + random.IntN(3) {
		first := 30 + random.IntN(len(left)-30)
		left = slices.Delete(left, first, min(first+1+random.IntN(5), len(left)))
	}
	return left
}

func messages(list []backup.Message) backup.Messages {
	return func(yield func(backup.Message, error) bool) {
		for _, m := range list {
			if !yield(m, nil) {
				return
			}
		}
	}
}

// Repair verifies the log that it makes, so this checks the rest: that the report names every job
// which is gone or is charged differently, and that a small loss stays small.
func TestARepairReportsAllThatItLoses(t *testing.T) {
	whole := busyLog(t)
	before, ended := charges(bytes.NewReader(whole))
	var commits []backup.Message
	for record, err := range events.ReadRecords(bytes.NewReader(whole)) {
		commits = append(commits, backup.Message{Sequence: uint64(len(commits) + 1), Data: must(record.Data, err)})
	}
	mark := integrity.Mark{Mark: events.Mark{Position: events.Position(len(commits))}, LastJob: work.JobID(len(before))}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			left := dropSome(commits, rand.New(rand.NewPCG(seed, 0)))
			remains := Remains{Mark: mark, Commits: messages(left)}
			export := must(os.Create(filepath.Join(t.TempDir(), "export")))
			defer export.Close()
			report := must(Repair(t.Context(), remains, must(Examine(t.Context(), remains)), "test", export))

			after, _ := charges(export)
			changed := 0
			for id, was := range before {
				now, exists := after[id]
				if exists && (now == was || now < was && !ended[id]) { // a running job is charged the rest later
					continue
				}
				changed++
				if now > was || !names(report, uint64(id)) {
					t.Errorf("job %d was charged %d and now %d (exists: %v), and the report is %v",
						id, was, now, exists, report)
				}
			}
			if lost := len(commits) - len(left); changed > 5*lost {
				t.Errorf("%d lost commits have changed %d of %d jobs", lost, changed, len(before))
			}
			if report.GetNextJob() <= uint64(len(before)) {
				t.Errorf("the next job gets the id %d", report.GetNextJob())
			}
		})
	}
}
