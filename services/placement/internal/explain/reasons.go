package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/why"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/fit"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/scheduler/planner"
)

// restraint says why a job is deferred.
func (x *Explainer) restraint(j *cluster.Job) (why.Obstacle, string) {
	switch b, reserved := j.Batch, x.State.Reservations.Of(j); {
	case j.Pause != nil && j.Pause.Disallowed != "":
		return why.Paused, fmt.Sprintf("held because %s, until the config allows the job again", j.Pause.Disallowed)
	case j.Pause != nil && j.Pause.Binding:
		return why.Paused, fmt.Sprintf("held by %s, until an admin or a manager releases it", j.Pause.Actor)
	case j.Pause != nil:
		return why.Paused, fmt.Sprintf("held by %s, until ebb release %s", j.Pause.Actor, j.Place.Name(j.ID))
	case b.Doom != nil:
		return why.Dependency, intake.DoomReason(b.Doom)
	case len(b.Awaits) > 1:
		return why.Dependency, fmt.Sprintf("it waits for %s, and for %d more", b.Awaits[0], len(b.Awaits)-1)
	case len(b.Awaits) == 1:
		return why.Dependency, fmt.Sprintf("it waits for %s", b.Awaits[0])
	case j.Preceded():
		earlier := x.State.Batches.Predecessor(&j.Spec, j.BatchID())
		return why.Dependency, fmt.Sprintf("it waits for job %s to end, because it is a singleton of the same name",
			earlier.Place.Name(earlier.ID))
	case j.BeginAt.After(x.Now) && reserved != nil && reserved.Start.Equal(j.BeginAt):
		return why.BeginTime, fmt.Sprintf("it waits for reservation %s, which begins in %s", reserved.Name, x.until(j.BeginAt))
	case j.BeginAt.After(x.Now):
		return why.BeginTime, "it waits for its begin time, which is in " + x.until(j.BeginAt)
	case b.Full():
		return why.ArrayLimit, fmt.Sprintf("array %d is at its limit of %d running at once", b.ID, b.Array.Limit)
	}
	return why.Order, "it is about to join the queue"
}

// explainShortfall says why a budget cannot pay for a job, and when it can at the latest.
func (x *Explainer) explainShortfall(j *cluster.Job, b *cluster.Budget) (string, why.Start) {
	if err := contract.CheckStake(x.State, j.Payer, &j.Spec); err != nil {
		return err.Error(), why.Start{}
	}
	prices, renewal := x.State.Config.Prices, x.State.Spending.Renewal()
	reason := fmt.Sprintf(
		"it needs %s to start, but budget %s has spent %s and promised %s of its spending_limit of %s, which renews on %s",
		prices.Format(x.State.Spending.LeastStake(&j.Spec)), b.Path, x.State.Spending.Spent(b).Rounded(prices.Currency),
		x.State.Spending.Promised(b).Rounded(prices.Currency),
		b.SpendingLimit.Rounded(prices.Currency), renewal.Format("2006-01-02 at 15:04 MST"))
	return reason, why.Start{At: renewal.UTC(), Basis: why.ByRenewal}
}

const holdReason = "its GPUs are held for it, and the jobs on them have been told to stop"

// maxJudged bounds the queues that one call of Reasons decides for, since no round runs meanwhile.
const maxJudged = 200

// These likewise bound the nodes that it counts, to say why there is no room.
const (
	largePool      = 2000
	maxNodesJudged = 20_000
)

// Reasons says in a sentence why each of the jobs waits. Those that do not are left out.
// It decides once for each queue, so it can be asked of many.
func (x *Explainer) Reasons(ids []work.JobID) map[work.JobID]why.Wait {
	x.listing = true
	waits := map[work.JobID]why.Wait{}
	ofQueue := map[*cluster.Queue]why.Wait{}
	wait := func(obstacle why.Obstacle, reason string) why.Wait {
		return why.Wait{Obstacle: obstacle, Reason: reason}
	}
	for _, id := range ids {
		switch j := x.State.Job(id); {
		case j == nil || j.Attempt != nil:
		case j.Hold != nil:
			waits[id] = wait(why.Notice, holdReason)
		case j.Deferred || (j.Pause != nil && !j.Queued()):
			waits[id] = wait(x.restraint(j))
		case !j.Queued():
			waits[id] = wait(why.Backoff, x.backoffReason(j))
		case j.PlannedStart != nil && !x.planner.HeldBack(j, &planner.Decision{}):
			waits[id] = wait(why.NoRoom, x.plannedStartReason(j.PlannedStart))
		case len(ofQueue) >= maxJudged && ofQueue[j.Queue()].Reason == "":
			waits[id] = why.Wait{Reason: fmt.Sprintf("run ebb why %d to see why it waits", id)}
		default:
			head := x.planner.Waiting(j.Queue().Head())
			if ofQueue[j.Queue()].Reason == "" {
				ofQueue[j.Queue()] = wait(x.obstacle(head, x.trial(head)))
			}
			waits[id] = ofQueue[j.Queue()]
			if head.Job != j {
				reason := strings.Replace(waits[id].Reason, "kept for this job", "kept for that job", 1)
				waits[id] = wait(why.Order, fmt.Sprintf("behind job %d: %s", head.ID, reason))
			}
		}
	}
	return waits
}

func (x *Explainer) backoffReason(j *cluster.Job) string {
	if q := j.Question; q != nil {
		return fmt.Sprintf(
			"it failed right after starting on %s; Ebb waits up to %s to see whether other jobs fail on that node too",
			q.Node, x.until(q.Until))
	}
	if j.Retrying {
		return fmt.Sprintf("its command failed, and retry %d of %d is in %s",
			j.Retried, j.Retry.Times, x.until(j.BackoffUntil))
	}
	return "its last attempt failed to launch or was lost, and it tries again in " + x.until(j.BackoffUntil)
}

func (x *Explainer) until(t time.Time) string {
	return unit.FormatDuration(max(0, t.Sub(x.Now)).Round(time.Second))
}

// obstacle reads a trial.
func (x *Explainer) obstacle(j policy.Waiting, d trial) (why.Obstacle, string) {
	switch {
	case d.Short != nil:
		reason, _ := x.explainShortfall(j.Job, d.Short)
		return why.SpendingLimit, reason
	case d.Limiting != nil:
		return why.Limit, limitReason(d.Limiting[0])
	case d.yields != "":
		return why.Order, d.yields
	case d.Patience != nil:
		return why.NoRoom, fmt.Sprintf(
			"running jobs are likely to end soon, so it waits up to %s for their GPUs before it evicts spot jobs",
			x.until(d.Patience.Until))
	case d.Plan != nil && d.Idle:
		return why.None, "there are idle GPUs for it"
	case d.Plan != nil:
		return why.None, "there is room for it once other jobs have stopped"
	case j.PlannedStart != nil:
		return why.NoRoom, x.plannedStartReason(j.PlannedStart)
	case len(d.Admitted) > 0:
		return why.NoRoom, x.roomReason(j, d.Admitted)
	case d.Pool != nil:
		return why.Quota, x.quotaReason(j.Job, d.Pool, d.Limit)
	}
	return why.NoPool, "no pool has suitable nodes for it any more"
}

func limitReason(l cluster.Limit) string {
	jobs, article := "jobs", "its"
	if l.OfHP {
		jobs = "hp jobs"
	}
	if l.PerUser {
		jobs, article = l.User+"'s "+jobs, "the"
	}
	return fmt.Sprintf("%s in budget %s already use %s, and %s %s is %s",
		jobs, l.Budget.Path, l.Used().WithUnit(), article, l.Key(), l.Most())
}

func (x *Explainer) plannedStartReason(r *cluster.PlannedStart) string {
	where := string(r.KeptNodes[0].Node)
	if len(r.KeptNodes) > 1 {
		where = fmt.Sprintf("%s and %d more", where, len(r.KeptNodes)-1)
	}
	if r.Estimated {
		return fmt.Sprintf("room on %s is kept for this job, and is expected to be free in %s",
			where, x.until(x.planner.CautiousReadyAt(r)))
	}
	return fmt.Sprintf(
		"room on %s is kept for this job, and will be free within %s, as protections and time limits end",
		where, x.until(x.planner.ReadyAt(r)))
}

func (x *Explainer) roomReason(j policy.Waiting, pools []*cluster.Pool) string {
	var parts []string
	for _, pool := range pools {
		if x.listing && (len(pool.Nodes) > largePool || x.nodesJudged > maxNodesJudged) {
			parts = append(parts, fmt.Sprintf("run ebb why %d for details of pool %s", j.ID, pool.Name))
			continue
		}
		x.nodesJudged += len(pool.Nodes)
		tally := fit.Judge(x.fullRights(j, pool))
		part := fmt.Sprintf("pool %s has %s", pool.Name, tally)
		if tally.Workers >= j.Workers && j.Within != work.Anywhere {
			part += fmt.Sprintf(", but not enough in one %s", j.Within)
		}
		if awaited := pool.AwaitedNodes(); awaited > 0 {
			part += fmt.Sprintf(", and Ebb has asked the autoscaler for %d more", awaited)
		}
		parts = append(parts, part)
	}
	switch {
	case !x.planner.IsDebug(j.Job):
	case !x.planner.DebugHasTime(j.Job):
		parts = append(parts, "its organization's debug allowance is used up")
	case !x.planner.DebugHasRoom(j.Job):
		parts = append(parts, "its organization's debug jobs already use as many GPUs as they are allowed")
	}
	if j.Class == work.Budgeted && x.planner.Policy.PlannedStarts && j.GPUs() > unit.GPU &&
		x.State.Reservations.Of(j.Job) == nil &&
		!slices.ContainsFunc(pools, func(pool *cluster.Pool) bool {
			return x.planner.DeservesPlannedStart(j, pool, false) || x.planner.DeservesPlannedStart(j, pool, true) ||
				x.planner.AwaitsChance(j, pool)
		}) {
		parts = append(parts,
			"it has no planned start, because its organization has used its fair share and others have not")
	}
	if j.GPUs() == 0 {
		return "no room for its CPUs and memory: " + strings.Join(parts, "; ")
	}
	need := j.Worker.GPUs.WithUnit()
	if j.Workers > 1 {
		need = fmt.Sprintf("%d workers with %s each", j.Workers, need)
	}
	if j.Spread && j.Workers > 1 {
		need += " on different nodes"
	}
	return fmt.Sprintf("no room for %s: %s", need, strings.Join(parts, "; "))
}
