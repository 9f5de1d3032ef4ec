package hindsight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/eviction"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A choice is a hold and the evictions that were made for it, which are always committed together.
type choice struct {
	event.HoldPlaced
	victims []event.AttemptEvicted
}

// choiceOf returns the choice in this commit that was made for a job, and of which an event is part.
func (t *teller) choiceOf(job work.JobID, has func(choice) bool) (c choice, found bool) {
	for _, e := range t.commit.Events {
		switch e := e.(type) {
		case event.AttemptEvicted:
			if e.For == job {
				c.victims = append(c.victims, e)
			}
		case event.HoldPlaced:
			if e.Job != job {
				continue
			}
			c.HoldPlaced = e
			if has(c) {
				return c, true
			}
			c = choice{}
		}
	}
	return choice{}, false
}

// hold tells a choice from the side of the job that it was made for.
func (t *teller) hold(e event.HoldPlaced) []string {
	held := "Room was held for it on " + list(names(event.NodesOf(e)))
	c, _ := t.choiceOf(e.Job, func(c choice) bool {
		return slices.Equal(event.NodesOf(c.HoldPlaced), event.NodesOf(e))
	})
	if len(c.victims) == 0 {
		return []string{held + ", where other jobs were already stopping.", asDebug(e.Debug), basis(e.Basis)}
	}
	return []string{
		fmt.Sprintf("%s, by evicting %s.", held, list(codec.Each(c.victims, t.victim))), asDebug(e.Debug), t.spared(c),
		t.weighing(c), basis(e.Basis),
	}
}

// eviction tells a choice from the side of one of its victims.
func (t *teller) eviction(j *cluster.Job, e event.AttemptEvicted) []string {
	notice := fmt.Sprintf("Attempt %s was given %s of notice", e.Attempt, span(e.KillAt.Sub(t.commit.Time)))
	own := func(v event.AttemptEvicted) bool { return v.Attempt == e.Attempt }
	c, chosen := t.choiceOf(e.For, func(c choice) bool { return slices.ContainsFunc(c.victims, own) })
	if !chosen {
		return []string{because(notice, e.Reason), t.protection(j, e)}
	}
	company := "No other attempt was evicted with it."
	if others := slices.DeleteFunc(slices.Clone(c.victims), own); len(others) > 0 {
		company = fmt.Sprintf("Ebb also evicted %s.", list(codec.Each(others, t.victim)))
	}
	return []string{
		fmt.Sprintf("%s, to make room on %s for job %d%s.",
			notice, list(names(event.NodesOf(c.HoldPlaced))), e.For, t.sketch(e.For)),
		grounds[e.Cause], t.protection(j, e), t.pricing(j, e), company, t.spared(c), t.weighing(c), basis(c.Basis),
	}
}

var grounds = map[work.Cause]string{
	work.ByClass:         "That job is of a higher class.",
	work.ByFairShare:     "That job's budget or user had used less of its fair share.",
	work.ByDebug:         "That job went first, as a debug job.",
	work.ByPlannedStart:  "The node had been kept for that job.",
	work.ByRemainingTime: "The policy in force put that job first.",
	work.ByReservation:   "That job runs in a reservation that includes these GPUs.",
	work.ByIdleness:      "The attempt had lost its protection, because it left its GPUs idle.",
	work.ByStrandedGPUs: "The attempt had no GPU, and that job needed its CPUs or memory in order to use " +
		"the node's GPUs.",
}

func (t *teller) protection(j *cluster.Job, e event.AttemptEvicted) string {
	if j.Attempt == nil || !j.Attempt.Started() {
		return "It had not started, and lost no work."
	}
	ran := "It had run for " + span(t.commit.Time.Sub(j.Attempt.StartedAt))
	kind := map[work.Class]string{work.Spot: "guarantee", work.Budgeted: "minimum runtime"}[j.Class]
	switch {
	case e.Broken:
		ran += fmt.Sprintf(", so its guarantee of %s was broken", span(j.Protection))
	case e.Refunded:
		ran += fmt.Sprintf(", so its minimum runtime of %s was broken, and its GPU time was refunded to its budget",
			span(j.Protection))
	case kind == "" || j.Attempt.Idleness == work.IdleUnprotected:
	case j.Attempt.Protected(t.commit.Time):
		ran += fmt.Sprintf(", short of its %s of %s", kind, span(j.Protection))
	default:
		ran += fmt.Sprintf(", past its %s of %s", kind, span(j.Protection))
	}
	if v := j.Attempt.AsVictim(t.commit.Time); v.Checkpointed {
		ran += fmt.Sprintf(", and had last reported a checkpoint %s before", span(v.Unsaved))
	}
	return fmt.Sprintf("%s. Ebb estimates that it lost %s of work.", ran, span(e.LostWork))
}

// reportedLoss corrects what was reckoned at the notice.
func reportedLoss(j *cluster.Job, e event.AttemptEnded) string {
	switch {
	case e.LostWork == nil || j.Attempt == nil:
		return ""
	case j.Attempt.Reported.OnNotice:
		return "It reported a checkpoint during its notice period, so it lost no work."
	}
	return fmt.Sprintf("According to its progress reports, it lost %s of work.", span(*e.LostWork))
}

func (t *teller) pricing(j *cluster.Job, e event.AttemptEvicted) string {
	if e.Cost == 0 || j.Attempt == nil {
		return ""
	}
	model, victim := j.Pool.CostModel(), j.Attempt.AsVictim(t.commit.Time)
	text := fmt.Sprintf(
		"The estimated cost of evicting it was %s. The cost model counts %s per eviction, "+
			"plus %s per GPU-hour of lost work and restart time. It assumed a restart time of %s.",
		t.cost(e.Cost), model.Eviction, model.LostGPUHour, span(model.RestartOf(victim)))
	if credit := model.Credit(victim); credit > 0 {
		text += fmt.Sprintf(" It added %s of lost work, because the job had been evicted before.", span(credit))
	}
	if e.Broken {
		text += fmt.Sprintf(" For the broken guarantee, it added %s and the waived charge.", model.BrokenGuarantee)
	}
	return text
}

// spared prices the visible attempts that stayed on the same nodes, though their class would have let them go.
func (t *teller) spared(c choice) string {
	evictor := t.state.Job(c.Job)
	if evictor == nil || t.poolOf(c.Slots) == nil || c.Cost == 0 {
		return ""
	}
	var stayed []*cluster.Attempt
	for _, name := range event.NodesOf(c.HoldPlaced) {
		for _, a := range t.state.Node(name).Attempts {
			taken := slices.ContainsFunc(c.victims, func(v event.AttemptEvicted) bool { return v.Attempt == a.ID })
			eligible := !taken && a.Stop == nil && eviction.ByClass(evictor.Class, a, t.commit.Time)
			if eligible && t.visibleJob(a.ID.Job) != nil && !slices.Contains(stayed, a) {
				stayed = append(stayed, a)
			}
		}
	}
	if len(stayed) == 0 {
		return ""
	}
	return fmt.Sprintf("Ebb did not evict %s.", list(codec.Each(stayed, func(a *cluster.Attempt) string {
		cost := a.EvictionCost(t.commit.Time, a.Job.Pool.CostModel().Terms, t.state.Config.Prices)
		return t.attempt(a.ID) + ", which would have cost " + t.cost(cost)
	})))
}

// weighing sets a choice against the next best. It gives the cost of each only if the reader sees all its victims.
func (t *teller) weighing(c choice) string {
	if c.NextBest == event.NoAlternative && c.Cost == 0 {
		return "The policy in force does not estimate the cost of evictions."
	}
	return strings.TrimSpace(t.totalCost(c) + " " + t.nextBest(c))
}

func (t *teller) totalCost(c choice) string {
	switch {
	case !t.seesAll(codec.Each(c.victims, func(v event.AttemptEvicted) work.AttemptID { return v.Attempt })):
		return ""
	case t.state.Config.Prices.Sample:
		return "The total cost of this choice was " + t.cost(c.Cost) + ", at the sample prices."
	}
	return "The total cost of this choice was " + t.cost(c.Cost) + "."
}

// nextBest describes the next best choice of victims, which is the cheapest other choice that the search found. For a
// job with one worker, that is the best choice on another node. Policies that take the first choice that fits have no
// next best choice.
func (t *teller) nextBest(c choice) string {
	switch {
	case c.NextBest == event.NoAlternative:
		return "The policy in force considered no other choice."
	case len(c.NextBestVictims) == 0:
		return "The next best choice would have cost " + t.cost(c.NextBest) + "."
	}
	victims := list(codec.Each(c.NextBestVictims, t.attempt))
	costIsVisible := t.seesAll(c.NextBestVictims)
	if len(c.NextBestVictims) == event.MaxNextBestVictims {
		// The log does not name the other victims, so they could be anyone's.
		victims, costIsVisible = "at least "+victims, t.sees(work.Spec{})
	}
	if !costIsVisible {
		return fmt.Sprintf("The next best choice was to evict %s.", victims)
	}
	return fmt.Sprintf("The next best choice was to evict %s, which would have cost %s.", victims, t.cost(c.NextBest))
}

func (t *teller) cost(amount money.Micros) string {
	return amount.String() + " " + t.state.Config.Prices.Currency
}

func (t *teller) victim(e event.AttemptEvicted) string {
	if e.Cost == 0 || t.visibleJob(e.Attempt.Job) == nil {
		return t.attempt(e.Attempt)
	}
	return t.attempt(e.Attempt) + " at a cost of " + t.cost(e.Cost)
}

func (t *teller) attempt(id work.AttemptID) string {
	text := fmt.Sprint("attempt ", id, t.sketch(id.Job))
	if j := t.state.Job(id.Job); j != nil && j.Attempt != nil {
		text += " on " + list(names(j.Attempt.Nodes()))
	}
	return text
}

// sketch says what the reader may know of another job.
func (t *teller) sketch(id work.JobID) string {
	j := t.visibleJob(id)
	if j == nil {
		return ""
	}
	return fmt.Sprintf("%s (%s, %s, of %s in %s)", called(j.Name), j.Class, j.GPUs().WithUnit(), j.User, j.Payer.Path)
}
