// Package sacct implements Slurm's sacct command, which lists current and past jobs.
package sacct

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/columns"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/timetext"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

var syntax = queryargs.Syntax{
	Usage: "sacct [OPTIONS]",
	Options: `accounts|A= allclusters|L allocations|X allusers|a array brief|b delimiter= duplicates|D endtime|E=
		fields= format|o= help|h helpformat|e jobs|j= local long|l name= noconvert nodelist|N= noheader|n parsable|p
		parsable2|P partition|r= qos|q= starttime|S= state|s= truncate|T uid|u= units= user= verbose|v`,
	Unsupported: `associations|x= batch-script|B completion|c constraints|C= env-vars federation file|f= flags= gid|g=
		group= json ncpus|I= nnodes|i= reason|R= timelimit-max|K= timelimit-min|k= wckeys|W= whole-hetjob? yaml`,
}

// A query is what one command line asks for.
type query struct {
	args   queryargs.Args
	clock  timetext.Clock
	filter jobview.Filter
	// steps has what is wanted of each job that is named. The empty name is the job with all its steps.
	steps  map[work.JobName][]string
	window window
	units  jobview.MemoryUnit
	layout columns.Layout[row]
}

// A row is a run of a job, or the batch step of that run.
type row struct {
	jobview.Job
	batch bool
	// canceller is the Unix name of the user who cancelled it.
	canceller string
}

// Run is sacct.
func Run(ctx context.Context, words []string) error {
	args, err := syntax.Parse(words)
	if err != nil {
		return err
	}
	if args.Has("helpformat") {
		fmt.Print(fieldNames())
		return nil
	}
	clock, err := timetext.NewClock()
	if err != nil {
		return err
	}
	q, err := newQuery(args, clock)
	if err != nil {
		return err
	}
	return command.OnCluster(func(api ebbv1.EbbServiceClient) error { return q.answer(ctx, api) })
}

func newQuery(args queryargs.Args, clock timetext.Clock) (q query, _ error) {
	if len(args.Operands) > 0 {
		return q, fmt.Errorf("unknown argument %.40q; name jobs with --jobs", args.Operands[0])
	}
	args.Default("SACCT_FORMAT", "format", "fields", "brief", "long")
	ids, err := jobview.ParseIDs(args.Values("jobs"))
	if err != nil {
		return q, queryargs.Fail("sacct: fatal: Bad job/step specified: %v", err)
	}
	q = query{args: args, clock: clock, steps: map[work.JobName][]string{}, filter: jobview.Filter{
		IDs: jobview.Names(ids), Names: args.List("name"), Partitions: args.List("partition"),
		Accounts: args.List("accounts"), QOS: args.List("qos"),
	}}
	if !args.Has("allusers") {
		q.filter.Users = args.List("uid", "user")
	}
	for _, id := range ids {
		q.steps[id.JobName] = append(q.steps[id.JobName], id.Step)
	}
	if q.filter.Nodes, err = hostlist.Expand(args.Last("nodelist").Value); err != nil {
		return q, err
	}
	if q.window, err = newWindow(args, clock, len(ids) > 0); err != nil {
		return q, err
	}
	units := strings.ToUpper(args.Last("units").Value)
	if len(units) > 1 || !strings.Contains(jobview.MemoryUnits, units) {
		return q, fmt.Errorf("--units is %.40q, expected one of the letters %s", units, jobview.MemoryUnits)
	}
	if args.Has("noconvert") {
		units = cmp.Or(units, "M")
	}
	q.units = jobview.MemoryUnit(units)
	q.layout, err = q.newLayout()
	return q, err
}

func (q query) answer(ctx context.Context, api ebbv1.EbbServiceClient) error {
	reader, err := jobview.NewReader(ctx, api, q.clock.Now)
	if err != nil {
		return err
	}
	// An admin stands for Slurm's root, who sees the jobs of all users by default.
	q.filter.Mine = !reader.Admin && !q.args.Has("allusers") && len(q.filter.Users)+len(q.filter.IDs) == 0
	found, err := reader.Since(ctx, q.filter, q.window.start)
	if err != nil {
		return err
	}
	jobs := q.choose(reader.Site, found)
	if err := reader.AddArrayLimits(ctx, jobs); err != nil {
		return err
	}
	return q.write(os.Stdout, reader.Site, jobs)
}

// choose returns the runs to show: the last of each job that is wanted, or with --duplicates all of them.
func (q query) choose(site jobview.Site, found []*ebbv1.Job) (jobs []jobview.Job) {
	for _, job := range found {
		runs := slices.DeleteFunc(site.Runs(job), func(j jobview.Job) bool {
			return !q.filter.Passes(j, site) || !q.window.includes(j)
		})
		if !q.args.Has("duplicates") {
			runs = runs[max(0, len(runs)-1):]
		}
		jobs = append(jobs, runs...)
	}
	return jobs
}

func (q query) write(w io.Writer, site jobview.Site, jobs []jobview.Job) error {
	if !q.args.Has("array") {
		jobs = jobview.Fold(jobs, q.filter.IDs)
	}
	var rows []row
	for _, j := range jobs {
		rows = append(rows, q.rows(site, j)...)
	}
	if !q.args.Has("noheader") {
		header := q.layout.Header()
		if !q.args.Has("parsable", "parsable2") {
			header += q.layout.Rule()
		}
		if _, err := io.WriteString(w, header); err != nil {
			return err
		}
	}
	return q.layout.Write(w, rows, false)
}

func (q query) rows(site jobview.Site, j jobview.Job) (rows []row) {
	if q.args.Has("truncate") {
		j = q.window.truncate(j)
	}
	if j.State == jobview.Completing { // accounting has no such state, and the outcome is not known yet
		j.State = jobview.Running
	}
	r := row{Job: j, canceller: j.CancelledBy()}
	switch r.canceller {
	case j.Source.GetUser():
		r.canceller = j.User
	case site.Caller:
		r.canceller = site.Login
	}
	if q.wants(j, "") || q.args.Has("allocations") {
		rows = append(rows, r)
	}
	if len(j.Nodes) > 0 && j.IsBatch() && !q.args.Has("allocations") &&
		(q.wants(j, "") || q.wants(j, jobview.BatchStep)) {
		r.batch, r.Size, r.Nodes, r.Submit = true, j.FirstNode, j.Nodes[:1], j.Start
		rows = append(rows, r)
	}
	return rows
}

func (q query) wants(j jobview.Job, step string) bool {
	return len(q.steps) == 0 ||
		slices.ContainsFunc(j.Aliases(), func(name work.JobName) bool { return slices.Contains(q.steps[name], step) })
}
