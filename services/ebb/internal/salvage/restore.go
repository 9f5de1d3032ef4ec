package salvage

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Restored copies a sound export, and adds the commit that records its restoring. The cluster went on
// after the export was made, so that commit skips the job ids which may have been given since.
// It returns the id that the next job gets.
func Restored(export io.Reader, w io.Writer, actor string) (work.JobID, error) {
	out, state := newChain(w), cluster.New()
	for record, err := range events.ReadRecords(export) {
		var commit event.Commit
		if err == nil {
			commit, err = codec.DecodeCommit(record.Entry)
		}
		if err == nil {
			err = errors.Join(event.ApplyAll(state, commit.Time, commit.Events), out.copy(record.Entry, record.Data))
		}
		if err != nil {
			return 0, err
		}
	}

	skipped := event.Range{First: uint64(state.LastJob) + 1, Last: uint64(skipTo(state.LastJob))}
	last := out.next(time.Now().UTC())
	last.Events = []event.Event{event.LogRepaired{
		Restored: true, Actor: actor, IntactCommits: uint64(out.last.Position), SkippedJobs: []event.Range{skipped},
	}}
	// An idle node may be another machine by now, whose agent can then join without waiting.
	for _, n := range state.Nodes() {
		if n.State == cluster.Ready && len(n.Attempts)+len(n.Holds) == 0 && len(last.Events) < maxWithdrawn {
			const reason = "it has not reported since the log was restored"
			last.Events = append(last.Events, event.NodeWithdrawn{
				Node: n.Node, Reason: reason, LastHeartbeat: out.latest,
			})
		}
	}
	last.Events = append(last.Events, unknownTime(state, out.latest, last.Time)...)
	if err := out.append(writer, 1, last); err != nil {
		return 0, err
	}
	_, err := out.out.Finish()
	return work.JobID(skipped.Last) + 1, err
}

// unknownTime returns the events that leave running attempts uncharged from the end of what the log
// knows until now. They may have ended at any moment in between.
func unknownTime(state *cluster.State, from, now time.Time) (interruptions []event.Event) {
	for _, j := range sortedJobs(state) {
		if a := j.Attempt; a != nil && a.Started() && now.After(from) {
			interruptions = append(interruptions, event.AttemptInterrupted{
				Attempt: a.ID, Interruption: work.Interruption{Start: from, Duration: now.Sub(from)}, ClockJumped: true,
			})
		}
	}
	return interruptions
}

func sortedJobs(state *cluster.State) []*cluster.Job {
	return slices.SortedFunc(state.Jobs(), func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) })
}

// maxWithdrawn keeps the commit within the log's limit. Placement withdraws any other node when it stays silent.
const maxWithdrawn = 20_000
