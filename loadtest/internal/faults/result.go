package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/history"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const takeoverTarget = 5 * time.Second

// A Result is what a run did, and what is wrong with the cluster that came out of it.
type Result struct {
	Faults  int
	Load    *generator.Report
	Workers int
	Tally   history.Tally
	// Takeovers are from each kill or pause of placement's leader to its successor's first acknowledgement.
	Takeovers latency.Sample
	// Elections are the same from each kill of a NATS server, which may have led nothing.
	Elections latency.Sample
	// Overcharge is the most by which an attempt's charged time exceeded the time that it ran.
	Overcharge time.Duration
	Findings   []string
}

func (r *Result) String() string {
	lines := []string{
		fmt.Sprintf("%d faults", r.Faults), r.Load.String(), fmt.Sprintf("the nodes ran %d workers", r.Workers),
		r.Tally.String(),
		fmt.Sprintf("no attempt was charged for over %v more than it ran", latency.Round(r.Overcharge)),
	}
	if worst := r.Takeovers.Worst(); worst > 0 {
		verdict := "holds"
		if worst > takeoverTarget {
			verdict = "is MISSED"
		}
		lines = append(lines, fmt.Sprintf("placement was taken over %d times: median %v, worst %v; the target of %v %s",
			len(r.Takeovers), latency.Round(r.Takeovers.Median()), latency.Round(worst), takeoverTarget, verdict))
	}
	if len(r.Elections) > 0 {
		lines = append(lines,
			fmt.Sprintf("NATS lost a server %d times, and a job was acknowledged after: median %v, worst %v",
				len(r.Elections), latency.Round(r.Elections.Median()), latency.Round(r.Elections.Worst())))
	}
	return strings.Join(lines, "\n")
}

// judge runs every check on a cluster whose jobs have all ended.
func (r *run) judge(ctx context.Context, load *generator.Report, record fleet.Record) (*Result, error) {
	var log *history.History
	var books []string
	lag := r.await(ctx, "billing and the ledger have caught up", func(ctx context.Context) error {
		read, usage, err := r.readBooks(ctx)
		if err != nil {
			return err
		}
		log, books = read, slices.Concat(read.CheckCharges(), read.CheckUsage(usage))
		if len(books) > 0 {
			return errors.New(books[0])
		}
		return nil
	})
	if log == nil || ctx.Err() != nil {
		return nil, errors.Join(lag, ctx.Err())
	}
	overcharges, overcharge := log.CheckChargedTime(record, r.NodeLease)
	result := &Result{
		Faults: r.Faults, Load: load, Workers: len(record), Tally: log.Tally(), Takeovers: r.takeovers,
		Elections: r.elections, Overcharge: overcharge,
		Findings: slices.Concat(
			log.CheckReceipts(slices.Concat(load.Receipts, r.realJobs, r.longJobs)), log.CheckEndings(),
			log.CheckGPUs(),
			record.Check(), log.CheckWorkers(record), books,
			log.CheckTimes(load.Receipts, time.Now()), overcharges),
	}
	if _, err := r.Run(ctx, r.admin.Target, "audit", "verify"); err != nil {
		result.Findings = append(result.Findings, err.Error())
	}
	for code, failures := range load.Failed {
		result.Findings = append(result.Findings,
			fmt.Sprintf("%d submissions failed with %v, the first: %s", failures.Count, code, failures.First))
	}
	for ending, jobs := range result.Tally.Endings {
		if ending == ebbv1.State_STATE_CANCELLED && jobs == len(r.longJobs) {
			continue
		}
		if ending != ebbv1.State_STATE_SUCCEEDED { // each may be requeued, and none fails by itself
			result.Findings = append(result.Findings, fmt.Sprintf("%d jobs ended in %v", jobs, ending))
		}
	}
	if t := result.Tally; r.Faults >= EveryKind && (t.Outcomes[ebbv1.Outcome_OUTCOME_EVICTED] == 0 || t.Micros == 0) {
		result.Findings = append(result.Findings, "the run lacks evictions or charges, so it shows little")
	}
	// A gateway looks at a node's clock when the node connects, which later faults make every node do.
	if r.Faults >= EveryKind && countInLogs("a node's clock differs", r.processesOf(gateway)...) == 0 {
		result.Findings = append(result.Findings, "no gateway warned of a node's wrong clock")
	}
	return result, nil
}

func (r *run) readBooks(ctx context.Context) (*history.History, *ebbv1.Usage, error) {
	log, err := history.Read(ctx, r.admin.API())
	if err != nil {
		return nil, nil, err
	}
	usage, err := r.admin.API().GetUsage(ctx,
		&ebbv1.GetUsageRequest{GroupBy: []ebbv1.Dimension{ebbv1.Dimension_DIMENSION_ATTEMPT}})
	return log, usage, err
}
