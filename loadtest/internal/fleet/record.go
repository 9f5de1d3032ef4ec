package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
)

// A WorkerID names one worker of one attempt.
type WorkerID struct {
	Job           uint64
	Attempt, Rank uint32
}

func (id WorkerID) String() string {
	return fmt.Sprintf("worker %d of attempt %d.%d", id.Rank, id.Job, id.Attempt)
}

// A Life is a worker's time on its GPUs.
type Life struct {
	Worker  WorkerID
	Node    string
	Devices []uint32
	// Share is the thousandths that it takes of each device.
	Share      int
	Start, End time.Time
	// Frozen is how long it was frozen in all, for want of a lease.
	Frozen time.Duration
	// FrozenAt is when it was frozen, if it was never thawed again.
	FrozenAt time.Time
	// ReportDelay is the longest wait for the answer to a report of its exit or its frozen time.
	ReportDelay time.Duration
}

// Ran returns how long the worker really ran.
func (l Life) Ran() time.Duration { return l.End.Sub(l.Start) - l.Frozen }

// A Record has every worker that a fleet started.
type Record []Life

type gpu struct {
	node   string
	device uint32
}

// Check finds each worker that started twice, on a GPU without room for it, or while another
// attempt of its job still ran or was yet to be thawed.
func (r Record) Check() (findings []string) {
	started, onGPU, ofJob := map[WorkerID]bool{}, map[gpu][]Life{}, map[uint64][]Life{}
	for _, l := range slices.SortedStableFunc(slices.Values(r), func(a, b Life) int {
		return a.Start.Compare(b.Start)
	}) {
		ended := func(other Life) bool { return !other.End.After(l.Start) }
		if started[l.Worker] {
			findings = append(findings, fmt.Sprintf("%v started twice", l.Worker))
		}
		started[l.Worker] = true

		kin := slices.DeleteFunc(ofJob[l.Worker.Job], func(other Life) bool {
			return ended(other) || (!other.FrozenAt.IsZero() && !other.FrozenAt.After(l.Start))
		})
		if i := slices.IndexFunc(kin, func(other Life) bool {
			return other.Worker.Attempt != l.Worker.Attempt
		}); i >= 0 {
			findings = append(findings,
				fmt.Sprintf("%v started while %v lived on %s", l.Worker, kin[i].Worker, kin[i].Node))
		}
		ofJob[l.Worker.Job] = append(kin, l)

		for _, device := range l.Devices {
			g := gpu{l.Node, device}
			tenants := slices.DeleteFunc(onGPU[g], ended)
			if finding := g.refuses(l, tenants); finding != "" {
				findings = append(findings, finding)
			}
			onGPU[g] = append(tenants, l)
		}
	}
	return findings
}

func (g gpu) refuses(l Life, tenants []Life) (finding string) {
	if g.device >= GPUsPerNode {
		return fmt.Sprintf("%v was given GPU %d of %s, which has %d", l.Worker, g.device, g.node, GPUsPerNode)
	}
	taken, names := l.Share, []WorkerID{}
	for _, tenant := range tenants {
		taken, names = taken+tenant.Share, append(names, tenant.Worker)
	}
	if taken <= program.WholeGPU {
		return ""
	}
	return fmt.Sprintf("GPU %d of %s was doubled at %s: %v joined %v",
		g.device, g.node, l.Start.Format(time.TimeOnly+".000"), l.Worker, names)
}
