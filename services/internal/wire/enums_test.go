package wire_test

import (
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/event"
	"github.com/ebb-scheduler/ebb/services/internal/rating"
	"github.com/ebb-scheduler/ebb/services/internal/work"
)

func TestEnumsAreNumberedAsInTheAPI(t *testing.T) {
	for want, got := range map[string]interface{ String() string }{
		"CLASS_HP":                ebbv1.Class(work.HP),
		"CLASS_BUDGETED":          ebbv1.Class(work.Budgeted),
		"CLASS_SPOT":              ebbv1.Class(work.Spot),
		"CLASS_UNALLOCATED":       ebbv1.Class(work.Unallocated),
		"OUTCOME_SUCCEEDED":       ebbv1.Outcome(work.Succeeded),
		"OUTCOME_FAILED":          ebbv1.Outcome(work.Failed),
		"OUTCOME_CANCELLED":       ebbv1.Outcome(work.Cancelled),
		"OUTCOME_TIMED_OUT":       ebbv1.Outcome(work.TimedOut),
		"OUTCOME_EVICTED":         ebbv1.Outcome(work.Evicted),
		"OUTCOME_NODE_LOST":       ebbv1.Outcome(work.NodeLost),
		"OUTCOME_LAUNCH_FAILED":   ebbv1.Outcome(work.LaunchFailed),
		"CAUSE_CLASS":             ebbv1.Cause(work.ByClass),
		"CAUSE_FAIR_SHARE":        ebbv1.Cause(work.ByFairShare),
		"CAUSE_DEBUG":             ebbv1.Cause(work.ByDebug),
		"CAUSE_RESERVATION":       ebbv1.Cause(work.ByReservation),
		"CAUSE_DRAIN":             ebbv1.Cause(work.ByDrain),
		"CAUSE_REMAINING_TIME":    ebbv1.Cause(work.ByRemainingTime),
		"STATE_SUCCEEDED":         ebbv1.State(work.JobSucceeded),
		"STATE_FAILED":            ebbv1.State(work.JobFailed),
		"STATE_CANCELLED":         ebbv1.State(work.JobCancelled),
		"EXIT_EXITED":             ebbv1.Exit(work.Exited),
		"EXIT_NEVER_STARTED":      ebbv1.Exit(work.NeverStarted),
		"EXIT_LOST":               ebbv1.Exit(work.Lost),
		"WAIVER_NEVER_RAN":        ebbv1.Waiver(rating.NeverRan),
		"WAIVER_GUARANTEE_BROKEN": ebbv1.Waiver(rating.GuaranteeBroken),
		"NODE_STATE_READY":        ebbv1.NodeState(cluster.Ready),
		"NODE_STATE_UNAVAILABLE":  ebbv1.NodeState(cluster.Unavailable),
		"NODE_STATE_LOST":         ebbv1.NodeState(cluster.Lost),
		"TOPOLOGY_RACK":           ebbv1.Topology(work.Rack),
		"TOPOLOGY_DOMAIN":         ebbv1.Topology(work.Domain),
		"ROLE_ADMIN":              ebbv1.Role(event.RoleAdmin),
		"ROLE_MEMBER":             ebbv1.Role(event.RoleMember),
		"ROLE_NODE":               ebbv1.Role(event.RoleNode),
	} {
		if got.String() != want {
			t.Errorf("%s converts to %s", want, got)
		}
	}
}
