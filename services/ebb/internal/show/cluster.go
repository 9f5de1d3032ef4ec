package show

import (
	"fmt"
	"io"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/unit"
)

// Nodes writes a line for each node.
func Nodes(w io.Writer, nodes []*ebbv1.Node) error {
	rows := [][]string{{"NODE", "STATE", "MODEL", "FREE GPUS", "FREE CPUS", "FREE MEMORY", "JOBS", "REASON"}}
	for _, n := range nodes {
		rows = append(rows, []string{
			n.GetName(), Word(n.GetState()), n.GetGpuModel(),
			number(n.GetFreeGpus()) + "/" + number(n.GetGpus()),
			number(n.GetFreeCpus()) + "/" + number(n.GetCpus()),
			unit.Bytes(n.GetFreeMemoryBytes()).String() + "/" + unit.Bytes(n.GetMemoryBytes()).String(),
			shorten(strings.Join(n.GetJobIds(), ","), 40), n.GetReason(),
		})
	}
	return Table(w, rows)
}

// Quota writes each pool's spot quota, and what it rests on.
func Quota(w io.Writer, quota *ebbv1.Quota) error {
	rows := [][]string{{"POOL", "GUARANTEE", "CAPACITY", "OWNER DEMAND", "HEADROOM", "(CORRECTION)", "SPOT QUOTA", "IN USE"}}
	notes := []string{"Policy: " + quota.GetPolicy() + "."}
	for _, pool := range quota.GetPools() {
		for _, g := range pool.GetGuarantees() {
			rows = append(rows, []string{
				pool.GetPool(), duration(g.GetGuarantee()), number(pool.GetCapacityGpus()), number(pool.GetOwnerDemandGpus()),
				number(g.GetHeadroomGpus()), fmt.Sprintf("(%+g)", g.GetCorrectionGpus()), number(g.GetQuotaGpus()), number(pool.GetSpotGpus()),
			})
		}
		notes = append(notes, Text(pool.GetPool())+": "+basis(pool))
	}
	if err := Table(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	return err
}

func basis(pool *ebbv1.PoolQuota) string {
	switch {
	case pool.GetExpireTime() == nil:
		return "no quota has been published yet, so there is no headroom."
	case pool.GetExpired():
		return "the quota expired at " + clock(pool.GetExpireTime()) + ", so the headroom is a cautious one. Is the ledger up?"
	}
	f := pool.GetFeedback()
	return fmt.Sprintf("in the last %s, %s ended; %d evicted, %d inside the guarantee; the longest wait was %s.",
		duration(f.GetWindow()), plural(int(f.GetAttempts()), "spot attempt"), f.GetEvictions(), f.GetBrokenGuarantees(),
		roughly(f.GetLongestWait().AsDuration()))
}
