package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
	"github.com/ebb-scheduler/ebb/services/placement"
)

// A forgery is a log in the hands of someone who knows its formats.
type forgery []*ebbv1.Commit

// busyLog has placement and billing run some jobs, one after another.
func busyLog(jobs int) (log forgery) {
	now, place, bill := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), placement.New(), billing.New()
	record := func(writer string, decided []event.Event, reader event.Folder) {
		if len(decided) > 0 {
			must(0, event.ApplyAll(reader, now, decided))
			log = append(log, &ebbv1.Commit{
				Format: events.Format, Writer: writer, Epoch: 1, Time: timestamppb.New(now),
				Events: codec.Each(decided, codec.EncodeEvent),
			})
		}
	}
	node := work.Inventory{
		Node: "n1", AgentID: "a", Pool: "A100", Devices: []string{"0"}, CPUs: 8 * unit.CPU, Memory: 1 << 36,
	}
	step := func(workers ...work.WorkerReport) {
		must(place.Heartbeat(now, placement.Report{Inventory: node, Workers: workers}))
		record("placement", must(place.Wake(context.Background(), now, uint64(len(log)))), bill)
		record("billing", must(bill.Wake(context.Background(), now, uint64(len(log)))), place)
		now = now.Add(time.Second)
	}
	place.Lead(now)
	step()
	for i := range jobs {
		job := must(place.Submit(now, work.Request{
			ID: fmt.Sprint("request ", i), User: "ada", Command: []string{"python", "train.py"},
		}))
		step()
		worker := work.WorkerReport{
			WorkerID: work.WorkerID{Attempt: work.AttemptID{Job: job, Number: 1}}, StartedAt: now,
		}
		step(worker)
		worker.Exit, worker.ExitedAt = work.Exited, now
		step(worker)
	}
	return log.rechain()
}

// rechain makes every hash in the log right, with each commit having read the one before.
func (log forgery) rechain() forgery {
	var read []byte
	previous := map[string][]byte{}
	for i, commit := range log {
		commit.PreviousHash, commit.ReadPosition, commit.ReadHash = previous[commit.GetWriter()], uint64(i), read
		hash := sha256.Sum256(must(proto.Marshal(commit)))
		read, previous[commit.GetWriter()] = hash[:], hash[:]
	}
	return log
}

// export follows the description in docs/reference/formats.md.
func (log forgery) export() *bytes.Reader {
	file := []byte("ebb log export 1\n")
	var sum [sha256.Size]byte
	for _, commit := range log {
		data := must(proto.Marshal(commit))
		hash := sha256.Sum256(data)
		sum = sha256.Sum256(slices.Concat(sum[:], hash[:]))
		file = append(append(binary.BigEndian.AppendUint32(file, uint32(len(data))), data...), sum[:]...)
	}
	return bytes.NewReader(append(append(file, 0, 0, 0, 0), sum[:]...))
}

// find returns the commit that holds the first event of a kind, and where in it that is.
func find[Kind any](log forgery) (commit *ebbv1.Commit, position, index int) {
	for i, commit := range log {
		for index, e := range commit.GetEvents() {
			if _, ok := e.GetKind().(Kind); ok {
				return commit, i + 1, index
			}
		}
	}
	panic("the log has no such event")
}

func TestAForgedExportFailsAtItsPlace(t *testing.T) {
	t.Parallel()
	const jobs = 3
	original := busyLog(jobs)
	honest := must(audit.Verify(t.Context(), original.export(), nil))
	if !honest.GetSound() || int(honest.GetCommits()) != len(original) {
		t.Fatalf("the honest log gives %v", honest)
	}
	heads := codec.Each(honest.GetHeads(), func(h *ebbv1.Head) events.Mark {
		return must(audit.ParseHead(codec.FormatHead(h)))
	})
	if v := must(audit.Verify(t.Context(), busyLog(jobs+1).export(), heads)); !v.GetSound() ||
		v.GetHeadsMatched() != 3 {
		t.Errorf("a longer log does not agree with the heads of its start: %v", v)
	}
	_, submitted, submission := find[*ebbv1.Event_JobSubmitted](original)
	_, placed, placing := find[*ebbv1.Event_AttemptPlaced](original)
	_, ended, ending := find[*ebbv1.Event_AttemptEnded](original)
	_, rated, _ := find[*ebbv1.Event_AttemptRated](original)
	last := len(original)
	rename := func(log forgery) forgery {
		log[submitted-1].Events[submission].GetJobSubmitted().Spec.Name = "innocent"
		return log
	}

	for name, c := range map[string]struct {
		forge func(forgery) forgery
		kept  []events.Mark
		want  string // empty if only a kept head could tell
	}{
		"an event changed": {
			rename, nil, fmt.Sprintf("does not chain to its writer's previous commit, %d", submitted),
		},
		"and the chains too": {func(log forgery) forgery { return rename(log).rechain() }, nil, ""},
		"against a kept head": {
			func(log forgery) forgery { return rename(log).rechain() }, heads[:1],
			fmt.Sprintf("commit %d does not match the kept head", last),
		},
		"the end cut off": {
			func(log forgery) forgery { return log[:last-1] }, heads[:1],
			fmt.Sprintf("the log ends at commit %d, before the kept head", last-1),
		},
		"a commit dropped": {
			func(log forgery) forgery { return slices.Delete(log, rated-1, rated) }, nil,
			fmt.Sprintf("commit %d, by placement: it claims to have read commit %[1]d", rated),
		},
		"a writer's last changed": {func(log forgery) forgery {
			log[last-1].Epoch++
			return log
		}, heads[1:], fmt.Sprintf("commit %d does not match the kept head", last)},
		"commits swapped": {func(log forgery) forgery {
			log[rated-1], log[rated] = log[rated], log[rated-1]
			return log
		}, nil, fmt.Sprintf("commit %d, by placement", rated)},
		"an event dropped": {func(log forgery) forgery {
			log[ended-1].Events = log[ended-1].Events[:len(log[ended-1].Events)-1]
			return log
		}, nil, fmt.Sprintf("commit %d is not what it read there", ended)},
		"events swapped, and the chains too": {func(log forgery) forgery {
			decided := log[ended-1].Events
			decided[ending], decided[ending+1] = decided[ending+1], decided[ending]
			return log.rechain()
		}, nil, fmt.Sprintf("commit %d, event %d: ", ended, ending)},
		"a charge repeated, and the chains too": {func(log forgery) forgery {
			log[rated-1].Events = slices.Repeat(log[rated-1].Events, 2)
			return log.rechain()
		}, nil, fmt.Sprintf("commit %d, event %d: ", rated, len(original[rated-1].GetEvents()))},
		"a charge dropped, and the chains too": {func(log forgery) forgery {
			return slices.Delete(log, rated-1, rated).rechain()
		}, nil, "attempt 1.1, which ended earlier, has not been"},
		"a GPU made up": {func(log forgery) forgery {
			log[placed-1].Events[placing].GetAttemptPlaced().Slots[0].Devices = []uint32{1 << 20}
			return log.rechain()
		}, nil, fmt.Sprint("commit ", placed)},
	} {
		v := must(audit.Verify(t.Context(), c.forge(busyLog(jobs)).export(), c.kept))
		if v.GetSound() != (c.want == "") ||
			(c.want != "" && !strings.Contains(v.GetFindings()[0].GetMessage(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, v.GetFindings(), c.want)
		}
	}
}

func TestVerifyCountsTheAttemptsThatAreYetToBeCharged(t *testing.T) {
	t.Parallel()
	unbilled := slices.DeleteFunc(busyLog(3), func(c *ebbv1.Commit) bool { return c.GetWriter() == "billing" })
	if v := must(audit.Verify(t.Context(), unbilled.rechain().export(), nil)); !v.GetSound() ||
		v.GetUnchargedAttempts() != 3 {
		t.Errorf("a log without billing gives %v", v)
	}
}

// BenchmarkVerify sets verifying a log beside fetching its bytes from NATS and doing nothing with them.
func BenchmarkVerify(b *testing.B) {
	ctx, file := b.Context(), busyLog(25_000).export()
	server := must(localnats.Start(b.TempDir(), slog.Default()))
	defer server.Stop()
	began := time.Now()
	must(0, events.Restore(ctx, server.Conn, 1, file))
	log := must(events.Open(ctx, server.Conn))
	commits := uint64(must(log.Head(ctx)))
	b.Logf("%d commits in %d bytes were restored in %v", commits, file.Size(), time.Since(began))

	measure := func(name string, read func() uint64) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := read(); got != commits {
					b.Fatalf("it read %d commits of %d", got, commits)
				}
			}
			b.ReportMetric(float64(uint64(b.N)*commits)/b.Elapsed().Seconds(), "commits/s")
		})
	}
	measure("raw", func() (read uint64) {
		consumer := must(must(jetstream.New(server.Conn)).OrderedConsumer(ctx, "EBB_LOG",
			jetstream.OrderedConsumerConfig{}))
		messages := must(consumer.Messages(jetstream.PullMaxBytes(2 * events.MaxCommitSize)))
		defer messages.Stop()
		for ; read < commits; read++ {
			must(messages.Next())
		}
		return read
	})
	measure("log", func() uint64 {
		export, download := io.Pipe()
		defer export.Close()
		go func() {
			_, err := log.Export(ctx, download)
			download.CloseWithError(err)
		}()
		return must(audit.Verify(ctx, export, nil)).GetCommits()
	})
	measure("file", func() uint64 {
		return must(audit.Verify(ctx, io.NewSectionReader(file, 0, file.Size()), nil)).GetCommits()
	})
}
