// Package agenda keeps one deadline for each job, and finds the earliest.
package agenda

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// An Agenda is a set of deadlines.
type Agenda struct {
	byTime *btree.BTreeG[entry]
	byJob  map[work.JobID]int64
}

type entry struct {
	at  int64 // in Unix nanoseconds
	job work.JobID
}

func before(a, b entry) bool { return a.at < b.at || (a.at == b.at && a.job < b.job) }

// New returns an empty agenda.
func New() *Agenda {
	return &Agenda{
		byTime: btree.NewBTreeGOptions(before, btree.Options{NoLocks: true}),
		byJob:  map[work.JobID]int64{},
	}
}

// Set replaces a job's deadline. The zero time removes it.
func (a *Agenda) Set(job work.JobID, at time.Time) {
	if old, ok := a.byJob[job]; ok {
		a.byTime.Delete(entry{old, job})
		delete(a.byJob, job)
	}
	if !at.IsZero() {
		a.byTime.Set(entry{at.UnixNano(), job})
		a.byJob[job] = at.UnixNano()
	}
}

// First returns the earliest deadline, which is the zero time if there is none.
func (a *Agenda) First() (work.JobID, time.Time) {
	first, some := a.byTime.Min()
	if !some {
		return 0, time.Time{}
	}
	return first.job, time.Unix(0, first.at).UTC()
}
