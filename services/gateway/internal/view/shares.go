package view

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Shares returns what each budget has had of a pool, or of all that have GPUs if it is empty.
// It returns nil if that takes more than so many rows.
func (v *Capacity) Shares(c authz.Caller, only work.Pool, byUser bool, most int, now time.Time) *ebbv1.Shares {
	v.mu.RLock()
	defer v.mu.RUnlock()
	shares := &ebbv1.Shares{Window: durationpb.New(v.state.Config.FairShare.Window)}
	for _, pool := range v.state.Pools() {
		if pool.Name == work.NoGPU || (pool.Name != only && (only != "" || len(pool.Nodes) == 0)) {
			continue
		}
		for _, line := range fairshare.Statement(v.state, pool, now) {
			if line.User == "" ||
				(byUser && c.SeesUsageOf(authz.Owner{Budget: line.Budget.ID, User: line.User}, v.state)) {
				shares.Rows = append(shares.Rows, v.shareRow(pool.Name, line, now))
			}
		}
		if len(shares.GetRows()) > most {
			return nil
		}
	}
	return shares
}

func (v *Capacity) shareRow(pool work.Pool, line fairshare.Line, now time.Time) *ebbv1.ShareRow {
	row := &ebbv1.ShareRow{
		Pool:                string(pool),
		Budget:              line.Budget.Path,
		User:                line.User,
		Fraction:            line.Fraction,
		DeliveredGpuHours:   line.Delivered.Hours(),
		PromisedGpuHours:    line.Promised.Hours(),
		UnallocatedGpuHours: line.Unallocated.Hours(),
	}
	if !math.IsInf(line.Standing, 0) { // JSON has no number for that
		row.Standing = &line.Standing
	}
	if line.User != "" {
		return row
	}
	row.Share, row.OwedGpuHours = new(line.Budget.ShareIn(pool).Float()), new(line.Owed.Hours())
	if line.Budget.Parent == nil {
		used := line.Budget.Debug.Between(now.Add(-unit.Day), now)
		row.DebugGpuHoursLeft = new(max(0, unit.GPU.For(v.state.Config.Debug.Allowance)-used).Hours())
	}
	return row
}
