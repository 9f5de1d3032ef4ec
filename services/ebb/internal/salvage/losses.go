package salvage

import (
	"fmt"
	"maps"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// losses are what a replay has had to give up.
type losses struct {
	jobs       map[work.JobID]*jobLoss
	skipped    []event.Range // ids between those of the jobs that are kept, in order
	other      []string
	fromLedger uint64
}

type jobLoss struct {
	user           string
	lost, setAside bool
	uncharged      money.Micros
	currency       string
}

func (l *losses) job(id work.JobID) *jobLoss {
	if l.jobs[id] == nil {
		l.jobs[id] = &jobLoss{}
	}
	return l.jobs[id]
}

func (l *losses) setAside(id work.JobID) bool { return l.jobs[id] != nil && l.jobs[id].setAside }

func (l *losses) wasSkipped(id work.JobID) bool {
	return slices.ContainsFunc(l.skipped, func(ids event.Range) bool { return ids.Has(uint64(id)) })
}

func (l *losses) highestJob() (highest work.JobID) {
	for id := range l.jobs {
		highest = max(highest, id)
	}
	return highest
}

func (l *losses) note(format string, args ...any) {
	l.other = append(l.other, fmt.Sprintf(format, args...))
}

// report describes the losses, before the repair itself is recorded.
func (r *replay) report(repaired event.LogRepaired) *ebbv1.Repair {
	report := &ebbv1.Repair{
		IntactCommits: repaired.IntactCommits, LostCommits: codec.Each(repaired.LostCommits, codec.EncodeRange),
		CommitsFromLedger: r.losses.fromLedger,
	}
	for _, id := range slices.Sorted(maps.Keys(r.losses.jobs)) {
		// A charge that is made here for the first time is no loss.
		if loss := r.losses.jobs[id]; loss.lost || loss.setAside || loss.uncharged > 0 {
			report.Jobs = append(report.Jobs, &ebbv1.RepairedJob{
				Id: uint64(id), User: loss.user, Lost: loss.lost, Held: loss.setAside && r.state.Job(id) != nil,
				UnchargedMicros: int64(max(0, loss.uncharged)), Currency: loss.currency,
			})
		}
	}
	unknown := append(slices.Clone(r.losses.skipped), event.Range{
		First: uint64(r.state.LastJob) + 1, Last: uint64(r.survey.lastJob),
	})
	for _, ids := range unknown {
		for id := ids.First; id <= ids.Last; id++ {
			if r.losses.jobs[work.JobID(id)] == nil {
				report.VanishedJobs = including(report.VanishedJobs, id)
			}
		}
	}
	for _, j := range sortedJobs(r.state) {
		since, unheard := r.lastSure[j.ID]
		if (r.wasLost || unheard && !since.After(r.blindSince)) && !r.losses.setAside(j.ID) {
			report.UncertainJobs = including(report.UncertainJobs, uint64(j.ID))
		}
	}
	return report
}

// including adds a number that is above all those in some ranges.
func including(ranges []*ebbv1.Range, n uint64) []*ebbv1.Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].GetLast()+1 == n {
		ranges[last].Last = n
		return ranges
	}
	return append(ranges, &ebbv1.Range{First: n, Last: n})
}
