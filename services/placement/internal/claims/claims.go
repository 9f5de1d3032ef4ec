// Package claims sets GPUs aside for later use. A claim says which GPUs are set aside on one node, for whom, from when,
// and who may use them until then. Each kind of claim has its own file.
//
// A View says which GPUs the claims leave available to one job. The Claims type manages the life cycle of all claims.
package claims

import (
	"math"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
)

// kinds lists every kind of claim, in the order in which they are asked and tended.
var kinds = [...]kind{
	hold{},
	drain{},
	reservation{},
	debugLane{},
	clearing{},
	plannedStart{},
}

// A claim is GPUs of one node that are kept for later. Its functions are called only when the answer
// matters, since they may be slow.
type claim struct {
	// It keeps the whole node, or the devices that a function takes out of a room, or room for some workers of its holder.
	whole   bool
	devices func(*View, *cluster.Node, *cluster.Room)
	workers int
	holder  *cluster.Job
	// expected returns the room that the holder will find, for a claim that keeps workers.
	expected func(*View, *cluster.Node) cluster.Room

	// from is when the GPUs are wanted. Work that can leave by then is let in. The zero time lets in nothing.
	from time.Time
	// admits, if set, decides who is let in instead.
	admits func(*View, *cluster.Node) bool
	// until, if set, returns when the GPUs are expected to be given back.
	until func(*View, *cluster.Node) time.Time
	// final is whether the node is never given back, so that no job should plan to start there.
	final bool
}

// A kind is one reason to keep GPUs. It may also implement any of the interfaces that follow.
type kind interface {
	// on returns the kind's claim on a node, or the zero claim. It must be quick, and must not allocate.
	on(*View, *cluster.Node) claim
	// verdict explains why the claim keeps the job off the node.
	verdict(*View, *cluster.Node) why.Verdict
}

type (
	// A derived kind works out its claims for each job. Other kinds are asked only about the nodes on
	// which the cluster's state records a claim.
	derived interface {
		// prepare returns the lowest Order of a node that the kind may claim, or noNode.
		prepare(*View) (first int)
	}
	// A timed kind changes with the time alone.
	timed interface {
		next(*Claims) time.Time
		advance(*Claims)
	}
	// A tended kind has work to do at the start of a round.
	tended interface{ tend(*Claims, Round) }
	// A releaser gives up its claims on a node that can no longer honour them.
	releaser interface {
		release(*Claims, *cluster.Node, Loss)
	}
	// A backfiller lets in work that can leave in time, and so relies on that work's time limit.
	backfiller interface{ reliesOnLimits(*cluster.Node) string }
	// An evicter empties its nodes without a waiting job to evict for.
	evicter interface {
		notice(s *cluster.State, n *cluster.Node, a *cluster.Attempt, now time.Time) Notice
	}
)

// noNode is above the Order of every node.
const noNode = math.MaxInt

// each yields the kinds that implement an interface.
func each[T any](yield func(T) bool) {
	for _, k := range kinds {
		if k, ok := k.(T); ok && !yield(k) {
			return
		}
	}
}
