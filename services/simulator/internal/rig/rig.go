// Package rig runs the whole control plane on a virtual clock. It uses the production services with an in-memory
// ledger, and passes commits between them by function calls instead of through a stored log.
package rig

import (
	"context"
	"time"

	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/preemptioncost"
	"github.com/ebb-scheduler/ebb/services/quotaallocator"
)

// A Rig runs the services. Its user gives placement commands and reports, and then calls Step.
type Rig struct {
	Placement placement.Service

	others   []shell.Service
	names    map[shell.Service]bus.Service
	writer   shell.Service // of the last commit
	ledger   *ledgerquery.Memory
	position uint64
	listen   func(event.Commit) error
}

// New returns a rig with an empty log. Every commit is shown to listen.
func New(listen func(event.Commit) error) *Rig {
	r := &Rig{ledger: &ledgerquery.Memory{}, listen: listen}
	r.startServices()
	return r
}

func (r *Rig) startServices() {
	estimator := demandestimator.New(r.ledger, demandestimator.InLine)
	r.Placement = placement.New()
	r.others = []shell.Service{estimator, quotaallocator.New(r.ledger), preemptioncost.New(r.ledger), billing.New()}
	r.names = map[shell.Service]bus.Service{r.Placement: bus.Placement}
	for i, name := range []bus.Service{bus.DemandEstimator, bus.QuotaAllocator, bus.PreemptionCost, bus.Billing} {
		r.names[r.others[i]] = name
	}
}

// Replay folds a commit that an earlier rig wrote, as the services do after a restart.
func (r *Rig) Replay(commit event.Commit) error { return r.deliver(commit, nil) }

// Writer returns the service that decided the last commit.
func (r *Rig) Writer() bus.Service { return r.names[r.writer] }

// Due returns when some service next wants waking.
func (r *Rig) Due() time.Time {
	due := r.Placement.Due()
	for _, service := range r.others {
		due = unit.Earlier(due, service.Due())
	}
	return due
}

// Step wakes placement, and then each other service that is due.
func (r *Rig) Step(ctx context.Context, now time.Time) error {
	if err := r.wake(ctx, now, r.Placement); err != nil {
		return err
	}
	for _, service := range r.others {
		if due := service.Due(); !due.IsZero() && !due.After(now) {
			if err := r.wake(ctx, now, service); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rig) wake(ctx context.Context, now time.Time, service shell.Service) error {
	decided, err := service.Wake(ctx, now, r.position)
	if err != nil || len(decided) == 0 {
		return err
	}
	commit := event.Commit{Position: r.position + 1, Time: now, Events: decided}
	if err := r.deliver(commit, service); err != nil {
		return err
	}
	return r.listen(commit)
}

// deliver folds a commit into every service but its writer, which has applied it already.
func (r *Rig) deliver(commit event.Commit, writer shell.Service) error {
	r.position, r.writer = commit.Position, writer
	r.ledger.Record(commit)
	fold := func(service shell.Service) error {
		if service == writer {
			return nil
		}
		return event.ApplyAll(service, commit.Time, commit.Events)
	}
	for _, service := range r.others {
		if err := fold(service); err != nil {
			return err
		}
	}
	return fold(r.Placement)
}
