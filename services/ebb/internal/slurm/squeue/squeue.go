// Package squeue implements Slurm's squeue command, which lists the jobs in the queue.
package squeue

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/columns"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/timetext"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

var syntax = queryargs.Syntax{
	Usage: "squeue [OPTIONS]",
	Options: `account|A= all|a array|r format|o= Format|O= help hide iterate|i= jobs|j? local long|l me name|n=
		noconvert noheader|h nodelist|w= partition|p= qos|q= sort|S= start states|t= user|u= users= verbose|v`,
	Unsupported: "array-unique federation json licenses|L= reservation|R= sibling steps|s? yaml",
}

const (
	defaultFormat = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
	longFormat    = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
	startFormat   = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
)

// A query is what one command line asks for.
type query struct {
	args   queryargs.Args
	clock  timetext.Clock
	filter jobview.Filter
	states []jobview.State
	layout columns.Layout[jobview.Job]
	order  func(a, b jobview.Job) int
}

// Run is squeue.
func Run(ctx context.Context, words []string) error {
	args, err := syntax.Parse(words)
	if err != nil {
		return err
	}
	return args.Report(ctx, func() error {
		clock, err := timetext.NewClock()
		if err != nil {
			return err
		}
		q, err := newQuery(args, clock)
		if err != nil {
			return err
		}
		return command.OnCluster(func(api ebbv1.EbbServiceClient) error { return q.answer(ctx, api) })
	})
}

func newQuery(args queryargs.Args, clock timetext.Clock) (q query, err error) {
	args.Default("SQUEUE_FORMAT", "format", "Format", "long")
	args.Default("SQUEUE_FORMAT2", "Format", "format", "long")
	for variable, option := range map[string]string{
		"SQUEUE_ACCOUNT": "account", "SQUEUE_ARRAY": "array", "SQUEUE_NAMES": "name", "SQUEUE_PARTITION": "partition",
		"SQUEUE_QOS": "qos", "SQUEUE_SORT": "sort", "SQUEUE_STATES": "states",
	} {
		args.Default(variable, option)
	}
	args.Default("SQUEUE_USERS", "user", "users", "me")
	q = query{args: args, clock: clock}
	if q.filter, err = newFilter(args); err != nil {
		return q, err
	}
	format, order, states := defaultFormat, "P,t,-p", []string{"PD", "R", "CG"}
	if args.Has("start") {
		format, order, states = startFormat, "S", []string{"PD"}
	} else if args.Has("long") {
		format = longFormat
	}
	if args.Has("states") {
		states = args.List("states")
	}
	if q.states, err = jobview.ParseStates(states); err != nil {
		return q, err
	}
	fields := q.fields()
	if q.order, err = fields.ParseSort(cmp.Or(args.Last("sort").Value, order)); err != nil {
		return q, err
	}
	if given := args.Last("format", "Format"); given.Name == "Format" {
		q.layout, err = fields.ParseNames(given.Value)
	} else {
		q.layout, err = fields.ParseLetters(cmp.Or(given.Value, format))
	}
	return q, err
}

func newFilter(args queryargs.Args) (f jobview.Filter, _ error) {
	// The value of --jobs may be left out, so it may also come as an operand.
	if len(args.Operands) > 0 && !args.Has("jobs") {
		return f, refusal.Invalid.Errorf("Unrecognized option: %.40s", args.Operands[0])
	}
	ids, err := jobview.ParseIDs(append(args.Values("jobs"), args.Operands...))
	if err != nil {
		return f, refusal.Invalid.Errorf("Invalid job id: %v", err)
	}
	f = jobview.Filter{
		IDs: jobview.Names(ids), Mine: args.Has("me"), Users: args.List("user", "users"), Names: args.List("name"),
		Partitions: args.List("partition"), Accounts: args.List("account"), QOS: args.List("qos"),
	}
	f.Nodes, err = hostlist.Expand(args.Last("nodelist").Value)
	return f, err
}

func (q query) answer(ctx context.Context, api ebbv1.EbbServiceClient) error {
	reader, err := jobview.NewReader(ctx, api, q.clock.Now)
	if err != nil {
		return err
	}
	var found []*ebbv1.Job
	switch {
	case len(q.filter.IDs) > 0: // whatever else is asked, a job that exists is no error
		found, err = reader.Recent(ctx, jobview.Filter{IDs: q.filter.IDs})
	case slices.ContainsFunc(q.states, jobview.State.Ended):
		found, err = reader.Recent(ctx, q.filter)
	default:
		found, err = reader.Unfinished(ctx, q.filter)
	}
	if err != nil {
		return err
	}
	if len(q.filter.IDs) == 1 && len(found) == 0 {
		return queryargs.Fail("slurm_load_jobs error: Invalid job id specified")
	}
	jobs := q.choose(reader.Site, found)
	if err := reader.AddArrayLimits(ctx, jobs); err != nil {
		return err
	}
	return q.write(os.Stdout, jobs)
}

func (q query) choose(site jobview.Site, found []*ebbv1.Job) (jobs []jobview.Job) {
	for _, job := range found {
		if j := site.Current(job); slices.Contains(q.states, j.State) && q.filter.Passes(j, site) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (q query) write(w io.Writer, jobs []jobview.Job) error {
	if !q.args.Has("array") {
		jobs = jobview.Fold(jobs, q.filter.IDs)
	}
	slices.SortStableFunc(jobs, q.order)
	header := !q.args.Has("noheader")
	if header && q.args.Has("long", "iterate") {
		if _, err := io.WriteString(w, q.clock.Banner()); err != nil {
			return err
		}
	}
	return q.layout.Write(w, jobs, header)
}
