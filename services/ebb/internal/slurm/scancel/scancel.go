// Package scancel implements Slurm's scancel command, which cancels or signals jobs.
package scancel

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/command"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/queryargs"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

var syntax = queryargs.Syntax{
	Usage: "scancel [OPTIONS] [JOB[_INDEX][.STEP]...]",
	Options: `account|A= batch|b ctld full|f help hurry|H jobname= me name|n= nodelist|w= partition|p= qos|q= quiet|Q
		signal|s= state|t= user|u= verbose|v`,
	Unsupported: "interactive|i reservation|R= sibling= wckey=",
}

var filterOptions = []string{"account", "jobname", "me", "name", "nodelist", "partition", "qos", "state", "user"}

// An order is what one command line asks for.
type order struct {
	args   queryargs.Args
	ids    []jobview.ID
	filter jobview.Filter
	states []jobview.State
	signal syscall.Signal
}

// A target is a job or an array to cancel, or a running job to signal.
type target struct{ id, step string }

// Run is scancel.
func Run(ctx context.Context, words []string) error {
	args, err := syntax.Parse(words)
	if err != nil {
		return err
	}
	o, err := newOrder(args)
	if err != nil {
		return err
	}
	return command.OnCluster(func(api ebbv1.EbbServiceClient) error { return o.carryOut(ctx, api) })
}

func newOrder(args queryargs.Args) (o order, err error) {
	for _, option := range []string{"account", "name", "partition", "qos", "state", "user"} {
		args.Default("SCANCEL_"+strings.ToUpper(option), option)
	}
	o = order{args: args}
	if o.ids, err = jobview.ParseIDs(args.Operands); err != nil {
		return o, refusal.Invalid.Errorf("Invalid job id %v", err)
	}
	if len(o.ids) == 0 && !args.Has(filterOptions...) {
		return o, refusal.Invalid.Errorf("No job identification provided")
	}
	for _, s := range args.Settings { // an unset variable must not turn a filter into every job
		if s.Name != "me" && slices.Contains(filterOptions, s.Name) && strings.Trim(s.Value, ", \t\n") == "" {
			return o, fmt.Errorf("--%s is empty; give it a value, or leave it out", s.Name)
		}
	}
	o.filter = jobview.Filter{
		IDs: jobview.Names(o.ids), Mine: args.Has("me"), Users: args.List("user"), QOS: args.List("qos"),
		Names: args.Values("name", "jobname"), Partitions: args.List("partition"), Accounts: args.List("account"),
	}
	if o.filter.Nodes, err = hostlist.Expand(args.Last("nodelist").Value); err != nil {
		return o, err
	}
	if o.states, err = jobview.ParseStates(args.List("state")); err != nil {
		return o, err
	}
	o.signal = syscall.SIGKILL
	if args.Has("signal") {
		o.signal, err = parseSignal(args.Last("signal").Value)
	}
	return o, err
}

func parseSignal(text string) (syscall.Signal, error) {
	const lastSignal = 64
	if n, err := strconv.Atoi(text); err == nil && n > 0 && n <= lastSignal {
		return syscall.Signal(n), nil
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); signal != 0 {
		return signal, nil
	}
	return 0, queryargs.Fail("Unknown job signal: %.40s", text)
}

// cancels reports whether the order ends a job, as opposed to signalling it or one of its steps.
func (o order) cancels(step string) bool { return o.signal == syscall.SIGKILL && step == "" }

func (o order) carryOut(ctx context.Context, api ebbv1.EbbServiceClient) (result error) {
	targets, missing, err := o.find(ctx, api)
	if err != nil {
		return err
	}
	complain := func(id string, err error) {
		command.Complain("scancel", refusal.Unfit.Errorf("Kill job error on job id %s: %s", id, codec.ErrorText(err)))
	}
	for _, id := range missing {
		if !o.args.Has("quiet") {
			complain(id, errInvalidID)
		}
		result = command.Exit(1)
	}
	for _, t := range targets {
		switch err := o.act(ctx, api, t); {
		case err == nil:
		case status.Code(err) == codes.Unavailable || status.Code(err) == codes.Unauthenticated:
			return err
		case status.Code(err) != codes.NotFound || !o.cancels(t.step):
			complain(t.id, err)
			result = command.Exit(1)
		case o.args.Has("verbose"): // a job that is gone is as good as cancelled
			complain(t.id, errInvalidID)
		}
	}
	return result
}

var errInvalidID = refusal.NotFound.Errorf("Invalid job id specified")

func (o order) act(ctx context.Context, api ebbv1.EbbServiceClient, t target) error {
	if o.cancels(t.step) {
		if o.args.Has("verbose") {
			fmt.Fprintln(os.Stderr, "scancel: Terminating job", t.id)
		}
		_, err := api.CancelJob(ctx, &ebbv1.CancelJobRequest{Id: t.id})
		return err
	}
	var step *int
	if number, err := strconv.Atoi(t.step); err == nil {
		step = &number
	} else if t.step != "" && t.step != jobview.BatchStep {
		return fmt.Errorf("there is no %s step in Ebb", t.step)
	}
	return signalJob(ctx, api, t.id, step, o.signal, o.args.Has("batch") || t.step == jobview.BatchStep,
		o.args.Has("full"))
}
