package show

import (
	"fmt"
	"io"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

var quotaRules = map[config.Policy]string{
	config.Ebb: `the quota is the capacity minus owner demand (hp and budgeted jobs) minus headroom.
Headroom is the forecast rise in demand, plus a correction for recently broken guarantees.
It shrinks while a job waits, and depends on the job's size and on how long similar jobs have run.
Guarantees longer than 1h must also leave a quarter of the free GPUs for owner jobs.
Guarantees longer than 2h must leave half.`,
	config.GFS:      "the quota is what OrgLinear's forecast leaves of the capacity, scaled by recent evictions and waits.",
	config.Static:   "the quota is a fixed share of the capacity.",
	config.Reactive: "the quota is a fixed share of the capacity, scaled by recent evictions and waits.",
	config.Open:     "whatever is idle is lent.",
	config.FGD:      "whatever is idle is lent.",
}

// Quota writes each pool's spot quota, and what it rests on.
func Quota(w io.Writer, quota *ebbv1.Quota) error {
	rows := [][]string{
		{
			"POOL", "GUARANTEE", "CAPACITY", "OWNER DEMAND", "RESERVED", "HEADROOM", "(CORRECTION)", "SPOT QUOTA",
			"AFTER A WAIT", "IN USE",
		},
	}
	policy := config.Policy(quota.GetPolicy())
	notes := []string{fmt.Sprintf("Policy %s: %s", Text(quota.GetPolicy()), quotaRules[policy])}
	for _, pool := range quota.GetPools() {
		for _, g := range pool.GetGuarantees() {
			headroom, correction := "-", "-"
			if policy == config.Ebb {
				headroom, correction = number(g.GetHeadroomGpus()), fmt.Sprintf("(%+g)", g.GetCorrectionGpus())
			}
			rows = append(rows, []string{
				pool.GetPool(), duration(g.GetGuarantee()), number(pool.GetCapacityGpus()),
				number(pool.GetOwnerDemandGpus()), unlessZero(g.GetReservedGpus()),
				headroom, correction, number(g.GetQuotaGpus()), number(g.GetEasedQuotaGpus()),
				number(pool.GetSpotGpus()),
			})
		}
		for _, note := range append([]string{basis(policy, pool)}, warnings(pool)...) {
			notes = append(notes, Text(pool.GetPool()+": "+note))
		}
	}
	if err := Table(w, withoutEmpty(rows, "RESERVED")); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(notes, "\n"))
	return err
}

// fallbacks say what a policy does before its first quota, and once a quota has expired.
var fallbacks = map[config.Policy]struct{ before, expired string }{
	config.Ebb:      {", so there is no headroom", ", so Ebb uses a cautious headroom"},
	config.GFS:      {", so whatever is idle is lent", ", so at most spot.static_share is lent"},
	config.Reactive: {", so the share is not scaled", ", so the share is not scaled"},
}

func basis(policy config.Policy, pool *ebbv1.PoolQuota) string {
	switch {
	case pool.GetExpireTime() == nil:
		return "no quota has been published yet" + fallbacks[policy].before + "."
	case pool.GetExpired():
		return "the quota expired at " + clock(pool.GetExpireTime()) + fallbacks[policy].expired + ". Is the ledger up?"
	}
	f := pool.GetFeedback()
	return fmt.Sprintf(
		"in the last %s, %s ended; %d evicted, %d of them during the guarantee; the longest wait was %s.",
		duration(f.GetWindow()), plural(int(f.GetAttempts()), "spot attempt"), f.GetEvictions(),
		f.GetBrokenGuarantees(),
		roughly(f.GetLongestWait().AsDuration()))
}

func warnings(pool *ebbv1.PoolQuota) (notes []string) {
	if scale := pool.GetScale(); scale != 0 {
		notes = append(notes, fmt.Sprintf("feedback has scaled the quota by %.2f.", scale))
	}
	if closed := pool.GetClosedNodes(); len(closed) > 0 {
		notes = append(notes,
			"these nodes are closed to spot jobs after recent evictions or failures: "+
				shorten(strings.Join(closed, ", "), 200)+".")
	}
	for _, g := range pool.GetGuarantees() {
		if g.GetEasedQuotaGpus() == 0 {
			return append(notes,
				"no guarantee of "+duration(g.GetGuarantee())+
					" or more can be offered now. Unallocated jobs do not need a quota.")
		}
	}
	return notes
}
