package policy

import (
	"cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
)

func gfs(c config.Config) Policy {
	return Policy{Order: largerWorkersFirst, Admit: withinInventory(c.Spot.StaticShare), Place: fit.Packer{Prefer: fewestIdle}, Victims: fit.LeastWaste}
}

func largerWorkersFirst(a, b Waiting) int {
	return cmp.Or(cmp.Compare(b.Worker.GPUs, a.Worker.GPUs), oldestFirst(a, b))
}

// withinInventory lends what the allocator says, whatever demand has done since.
// Once that has expired it lends no more than a cautious share.
func withinInventory(cautious float64) func(Applicant) Limit {
	return func(a Applicant) Limit {
		switch q := &a.Pool.Quota; {
		case q.Scale == 0:
			return everything(a)
		case q.Expired(a.Now):
			return Limit{GPUs: min(q.Allowance(a.Guarantee).Limit, a.Pool.Capacity.Scale(cautious))}
		default:
			return Limit{GPUs: q.Allowance(a.Guarantee).Limit}
		}
	}
}

// fewestIdle prefers the fullest node, and then the one with most of the job's own kind.
func fewestIdle(shape work.Shape, p cluster.Profile) fit.Rank {
	alike := p.Size - p.Free - p.Owned
	if shape.Class.Owner() {
		alike = p.Owned
	}
	return fit.Rank{p.Free, -alike}
}
