package fit

import (
	"iter"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Judge counts what each of the pool's nodes is to the job. Whether a node has room is decided by
// the code that chooses victims; the rest only says why not.
func Judge(need Need) (tally why.Tally) {
	for _, node := range need.Pool.Nodes {
		if st := need.visit(node); st != nil && need.Shape.Refuses(&node.Inventory) == work.NoMismatch {
			tally.Nodes[why.Room]++
			tally.Workers += st.most
		} else {
			tally.Nodes[need.refusal(node)]++
		}
	}
	return tally
}

var mismatches = map[work.Mismatch]why.Verdict{
	work.MissingLabel: why.MissingLabel, work.OutsideTopology: why.OutsideTopology, work.TooFewLinked: why.TooFewLinked,
}

func (need *Need) refusal(node *cluster.Node) why.Verdict {
	switch mismatch := need.Shape.Refuses(&node.Inventory); {
	case mismatch != work.NoMismatch:
		return mismatches[mismatch]
	case node.CouldEverHold(need.Shape.Worker) == 0:
		return why.TooSmall
	case node.CouldHold(need.Shape.Worker) == 0:
		return why.GPUsUnusable
	case node.State != cluster.Ready:
		return why.NotReady
	case node.Draining() || need.outstaysDrain(node):
		return why.Draining
	case node.ClosedTo(need.Shape.Class, need.Now):
		return why.Closed
	}
	return need.shortage(node)
}

// shortage says what a node that suits the job lacks, even with every possible victim gone.
func (need *Need) shortage(node *cluster.Node) why.Verdict {
	var room cluster.Room
	room.CopyFrom(&node.Soon)
	for _, a := range node.Attempts {
		if need.mayEvict(a) {
			departure{attempt: a}.leave(node, &room)
		}
	}
	worker := need.Shape.Worker.On(node.Size)
	switch {
	case room.Fits(work.Resources{GPUs: worker.GPUs, NVLink: worker.NVLink}) == 0:
		return why.GPUsTaken
	case room.CPUs < worker.CPUs:
		return why.CPUsTaken
	case room.Memory < worker.Memory:
		return why.MemoryTaken
	}
	if !need.InLane {
		need.Lane.close(node, &room)
	}
	switch {
	case room.Fits(worker) == 0:
		return why.DebugLane
	case need.binding(node) == nil && need.defersOn(node):
		return why.Clearing
	}
	return why.Reserved
}

// Releases yields the GPUs that are expected to come within the job's reach on the nodes that suit
// it, and when. Those that are free come now.
func Releases(need Need) iter.Seq2[time.Time, unit.GPUs] {
	need.Estimating = true
	return func(yield func(time.Time, unit.GPUs) bool) {
		for _, node := range need.Pool.Nodes {
			if !node.TakesWork() || need.excludes(node) {
				continue
			}
			if !yield(need.Now, node.Soon.GPUs()) {
				return
			}
			for _, d := range need.departures(node, nil) {
				if !yield(d.at, d.attempt.GPUsOn(node.Node)) {
					return
				}
			}
		}
	}
}
