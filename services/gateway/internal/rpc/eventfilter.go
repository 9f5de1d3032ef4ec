package rpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// maxRemembered bounds each memory of one stream.
const maxRemembered = 100_000

// An eventFilter picks the events that one caller has asked for, and may see. What it remembers
// only spares it questions, so a stream that is resumed passes the same events.
type eventFilter struct {
	access *view.Access
	config *view.Config
	finder *jobFinder
	caller authz.Caller
	// Each of these is zero for all.
	job, lastJob work.JobID // an array has all between
	budget       work.BudgetID
	node         work.NodeName
	types        []protoreflect.Name

	owners map[work.JobID]authz.Ownership
	onNode map[work.AttemptID]bool
}

func (s *eventLog) newEventFilter(ctx context.Context, r *ebbv1.ReadEventsRequest) (_ *eventFilter, err error) {
	f := &eventFilter{
		access: s.access, config: s.config, finder: s.finder,
		caller: authz.CallerOf(ctx), node: work.NodeName(r.GetNode()),
		owners: map[work.JobID]authz.Ownership{}, onNode: map[work.AttemptID]bool{},
	}
	for _, text := range r.GetTypes() {
		name, err := codec.ParseEventType(text)
		if err != nil {
			return nil, apierror.Invalid("types has %.60q, %v", text, err)
		}
		f.types = append(f.types, name)
	}
	if path := r.GetBudget(); path != "" {
		f.budget = s.config.BudgetAt(path)
		if f.budget == 0 {
			return nil, apierror.Invalid("budget is %.80q, expected the path of a budget, as ebb shares lists them",
				path)
		}
	}
	if f.node != "" {
		if _, err := findNode(ctx, s.nodes, r.GetNode()); err != nil {
			return nil, err
		}
	}
	if r.GetJobId() != "" {
		err = f.keepToJobs(ctx, r.GetJobId())
	}
	return f, err
}

func (f *eventFilter) keepToJobs(ctx context.Context, id string) error {
	t, err := f.finder.target(ctx, "job_id", id, authz.See)
	f.job, f.lastJob = t.Job, t.Job
	if err != nil || !t.Whole {
		return err
	}
	array, err := f.finder.find(ctx, t)
	if err == nil {
		f.lastJob += work.JobID(array.GetArray().GetSize() - 1)
	}
	return err
}

func (f *eventFilter) wants(id work.JobID) bool { return f.job <= id && id <= f.lastJob }

// show returns an event as the caller may see it, or nil.
func (f *eventFilter) show(ctx context.Context, entry events.Entry, encoded *ebbv1.Event) (*ebbv1.Event, error) {
	wantedType := len(f.types) == 0 || slices.Contains(f.types, codec.EventType(encoded))
	if f.job == 0 && f.budget == 0 && f.node == "" && f.caller.SeesAll() && wantedType {
		return encoded, nil
	}
	if !wantedType && encoded.GetAttemptPlaced() == nil {
		return nil, nil
	}
	e, err := codec.DecodeEvent(encoded)
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	if placed, ok := e.(event.AttemptPlaced); ok && f.node != "" {
		remember(f.onNode, placed.Attempt, slices.Contains(event.NodesOf(e), f.node))
	}
	if !wantedType ||
		(f.job != 0 && !f.wants(event.JobOf(e)) && !f.wants(work.JobID(encoded.GetAttemptEvicted().GetForJob()))) {
		return nil, nil
	}
	if err := f.access.Reach(ctx, uint64(entry.Position)); err != nil {
		return nil, apierror.Unavailable(err)
	}
	if here, err := f.ofNode(ctx, e); !here || err != nil {
		return nil, err
	}
	if f.budget == 0 && f.caller.SeesAll() {
		return encoded, nil
	}
	owner, err := f.owner(ctx, entry.Time(), e)
	if err != nil || (f.budget != 0 && !f.config.Under(owner.Budget, f.budget)) {
		return nil, err
	}
	return disclose(f.access, f.caller, owner, e, encoded), nil
}

// learnOwners spares a stream from looking up the jobs whose submission it has read, until their budget changes.
func (f *eventFilter) learnOwners(entry events.Entry) {
	for _, e := range entry.Commit.GetEvents() {
		if submitted := e.GetJobSubmitted(); submitted != nil {
			owner := authz.Owner{
				Budget: work.BudgetID(submitted.GetSpec().GetBudget()), User: submitted.GetSpec().GetUser(),
			}
			remember(f.owners, work.JobID(submitted.GetJob()), authz.Ownership{Owner: owner})
		}
		if updated := e.GetJobUpdated(); updated != nil {
			id := work.JobID(updated.GetJob())
			if f.owners[id].Budget != work.BudgetID(updated.GetSpec().GetBudget()) {
				delete(f.owners, id)
			}
		}
	}
}

func remember[K comparable, V any](memory map[K]V, key K, value V) V {
	if len(memory) >= maxRemembered {
		clear(memory)
	}
	memory[key] = value
	return value
}

// owner returns whose an event is: the job's owner at the time, an organization, or nobody.
func (f *eventFilter) owner(ctx context.Context, at time.Time, e event.Event) (authz.Owner, error) {
	id := event.JobOf(e)
	if id == 0 {
		return authz.Owner{Budget: event.OrganizationOf(e)}, nil
	}
	if submitted, ok := e.(event.JobSubmitted); ok {
		return authz.Owner{Budget: submitted.Spec.Budget, User: submitted.Spec.User}, nil
	}
	ownership, err := f.ownership(ctx, id)
	if attempt := event.AttemptOf(e); attempt.Number != 0 { // it may be charged after its job has moved
		return ownership.OfAttempt(attempt.Number), err
	}
	return ownership.At(at), err
}

func (f *eventFilter) ownership(ctx context.Context, id work.JobID) (authz.Ownership, error) {
	if ownership, known := f.owners[id]; known {
		return ownership, nil
	}
	jobs, err := f.finder.jobs(ctx, []work.JobID{id})
	if err != nil {
		return authz.Ownership{}, err
	}
	return remember(f.owners, id, jobs[0].Ownership), nil
}

func (f *eventFilter) ofNode(ctx context.Context, e event.Event) (bool, error) {
	id, named := event.AttemptOf(e), event.NodesOf(e)
	if f.node == "" || len(named) > 0 || id.Job == 0 {
		return f.node == "" || slices.Contains(named, f.node), nil
	}
	if here, known := f.onNode[id]; known {
		return here, nil
	}
	jobs, err := f.finder.jobs(ctx, []work.JobID{id.Job})
	if err != nil {
		return false, err
	}
	workers := jobs[0].GetAttempts()[id.Number-1].GetWorkers()
	return remember(f.onNode, id, slices.ContainsFunc(workers, func(w *ebbv1.Worker) bool {
		return w.GetNode() == string(f.node)
	})), nil
}
