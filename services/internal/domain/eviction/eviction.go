// Package eviction defines which jobs may evict which others. All code that chooses victims or explains the choice uses
// this rule, except for the invariant checker, which has an independent copy.
package eviction

import (
	"fmt"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// ByClass reports whether a job may evict an attempt now by right of its class. Only a better class may,
// and only once the attempt's protection has run out, except that a guarantee does not bind hp.
func ByClass(class work.Class, a *cluster.Attempt, now time.Time) bool {
	return class < a.Job.Class && (!a.Protected(now) || BreaksGuarantees(class, a.Job.Class))
}

// BreaksGuarantees reports whether one class may evict another even while that is protected.
func BreaksGuarantees(class, victim work.Class) bool { return class == work.HP && victim == work.Spot }

// A Displacement returns from when a budgeted job may evict a budgeted attempt, or the zero time for never.
type Displacement func(*cluster.Attempt) time.Time

// maxDebugVictim is the largest attempt that a debug job may displace while its organization is over its share. The rest
// of a larger one's GPUs would fall to that organization's other jobs.
const maxDebugVictim = 8 * unit.GPU

// AmongBudgeted returns a budgeted job's rights over its own class. A debug job may displace an attempt
// after its protection. Another job must wait for the end of the attempt's time slice, and needs either a
// planned start that names the attempt, or time-slicing and a better standing.
func AmongBudgeted(j *cluster.Job, asDebug, slicing bool, standings *fairshare.Tree, now time.Time) Displacement {
	mine := standings.PlaceOf(j)
	return func(a *cluster.Attempt) time.Time {
		switch {
		case asDebug && (a.Job.GPUs() <= maxDebugVictim || !mine.OverShare()):
			return a.ProtectedUntil(now)
		case j.PlannedStart != nil && j.PlannedStart.Displaces(a),
			slicing && mine.Displaces(standings.PlaceOf(a.Job)) && standings.Confirms(j, a.Job):
			return a.SlicedAfter(now)
		}
		return time.Time{}
	}
}

// Rights are all that a job may do to make room.
type Rights struct {
	Class work.Class
	// WantsGPUs is false for a job that needs none.
	WantsGPUs bool
	// KeepGuarantees leaves alone the spot attempts that are inside their guarantee.
	KeepGuarantees bool
	// BreakMinRuntimes is an hp job's last resort.
	BreakMinRuntimes bool
	// Displaces is nil for a job that displaces no budgeted attempt.
	Displaces Displacement
}

// From returns from when the job may evict an attempt, or the zero time for never.
func (r Rights) From(a *cluster.Attempt, now time.Time) time.Time {
	switch victim := a.Job; {
	case r.takesAtOnce(a):
		return now
	case !r.WantsGPUs && victim.Class.Owner() && victim.Worker.GPUs > 0: // it would come straight back
		return time.Time{}
	case ByClass(r.Class, a, now) && (!r.KeepGuarantees || !a.InsideGuarantee(now)):
		return now
	case r.Class < victim.Class:
		return a.ProtectedUntil(now)
	case victim.Class == work.Budgeted && r.Displaces != nil:
		return r.Displaces(a)
	}
	return time.Time{}
}

// takesAtOnce reports whether neither protection nor standing keeps the job from evicting an attempt.
func (r Rights) takesAtOnce(a *cluster.Attempt) bool {
	hasGPUs := a.Job.Worker.GPUs > 0
	if r.BreakMinRuntimes && a.Job.Class == work.Budgeted {
		return r.WantsGPUs || !hasGPUs
	}
	return r.WantsGPUs && r.Class.Owner() && (!hasGPUs || a.Idleness == work.IdleUnprotected)
}

// Allow reports whether the job may evict an attempt now.
func (r Rights) Allow(a *cluster.Attempt, now time.Time) bool {
	switch {
	case a.Stop != nil:
		return false
	case r.takesAtOnce(a):
		return true
	case a.Job.Class < r.Class || (a.Job.Class == work.Budgeted && a.Protected(now)): // most attempts, and quick to see
		return false
	}
	at := r.From(a, now)
	return !at.IsZero() && !at.After(now)
}

// Conceivable reports whether some job of a class, with the best of standings, might evict an attempt now.
func Conceivable(class work.Class, a *cluster.Attempt, now time.Time) bool {
	displaceable := a.Job.Class == work.Budgeted && (class == work.HP || (class == work.Budgeted && !a.Protected(now)))
	return a.Stop == nil && (displaceable || ByClass(class, a, now))
}

// Grounds returns by what right a job evicts an attempt, and how the attempt's user is told.
func Grounds(j *cluster.Job, asDebug bool, victim *cluster.Attempt, now time.Time) (work.Cause, string) {
	const past = "evicted after its minimum runtime, for "
	switch {
	case j.Class.Owner() && j.GPUs() > 0 && victim.Job.GPUs() == 0:
		return work.ByStrandedGPUs,
			fmt.Sprintf("evicted for job %d, which needs its CPUs or memory to use the node's GPUs", j.ID)
	case j.GPUs() > 0 && victim.Idleness == work.IdleUnprotected:
		return work.ByIdleness, fmt.Sprintf("evicted for job %d, because it left its GPUs idle", j.ID)
	case victim.InsideMinRuntime(now):
		return work.ByClass, fmt.Sprintf("evicted inside its minimum runtime for hp job %d, which had no other room", j.ID)
	case j.Class != victim.Job.Class:
		return work.ByClass, "evicted for job " + strconv.FormatUint(uint64(j.ID), 10)
	case asDebug:
		return work.ByDebug, fmt.Sprintf("%sdebug job %d", past, j.ID)
	case j.PlannedStart != nil && j.PlannedStart.Displaces(victim):
		return work.ByPlannedStart, fmt.Sprintf("%sjob %d, which its node was kept for", past, j.ID)
	case j.Payer == victim.Job.Payer:
		return work.ByFairShare, fmt.Sprintf("%sjob %d of a colleague who has had less time", past, j.ID)
	}
	return work.ByFairShare, fmt.Sprintf("%sjob %d of a budget that has had less of its share", past, j.ID)
}
