package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// maxSelected bounds what one command does by filters.
const maxSelected = 100_000

// A selection chooses jobs by filters, in place of ids.
type selection struct {
	filter *ebbv1.ListJobsRequest
	yes    bool
}

// onJobs makes a command call a function for each job that its ids name, or that its filters choose. Without --state,
// the filters choose among jobs in the usual states.
func onJobs(
	command *cobra.Command, usual []ebbv1.State, call func(context.Context, *remote, string) (*ebbv1.Job, error),
) *cobra.Command {
	s, flags := selection{filter: &ebbv1.ListJobsRequest{ExpandArrays: true}}, command.Flags()
	flags.StringSliceVarP(&s.filter.Users, "user", "u", nil,
		"instead of ids, select the jobs of these `USERS`; use me for your own jobs")
	flags.StringVar(&s.filter.Budget, "budget", "",
		"instead of ids, select the jobs of the budget at this `PATH`, or below it")
	flags.Var(jobStates.several(&s.filter.States, "STATES", ""), "state",
		"instead of ids, select the jobs in these states")
	flags.BoolVarP(&s.yes, "yes", "y", false,
		"do not ask for confirmation when selecting jobs with --user, --budget or --state")
	command.Args = func(command *cobra.Command, ids []string) error {
		switch {
		case (flags.Changed("user") && len(s.filter.GetUsers()) == 0) || (flags.Changed("budget") && s.filter.GetBudget() == ""):
			return refusal.Invalid.Errorf("--user or --budget is empty, which would choose everyone's jobs")
		case s.filters() == (len(ids) > 0):
			return refusal.Invalid.Errorf("%s takes the ids of one or more jobs, or else --user, --budget or --state",
				command.Name())
		}
		return nil
	}
	return onCluster(command, func(ctx context.Context, r *remote, ids []string) error {
		each := func(id string) (*ebbv1.Job, error) { return call(ctx, r, id) }
		if len(ids) > 0 {
			return forEachJob(ctx, r, ids, each)
		}
		if len(s.filter.GetStates()) == 0 {
			s.filter.States = usual
		}
		ids, err := s.choose(ctx, r)
		if err == nil {
			err = s.confirm(ctx, command.Name(), len(ids))
		}
		if err != nil {
			return err
		}
		return forEach(ctx, r, ids, show.Status, each)
	})
}

func (s *selection) filters() bool {
	return len(s.filter.GetUsers())+len(s.filter.GetStates()) > 0 || s.filter.GetBudget() != ""
}

// choose returns the newest job first, so that queued jobs do not start as those before them are cancelled.
func (s *selection) choose(ctx context.Context, r *remote) (ids []string, _ error) {
	for more := true; more; more = s.filter.GetPageToken() != "" {
		s.filter.PageSize = maxSelected
		page, err := r.ListJobs(ctx, s.filter)
		if err != nil {
			return nil, err
		}
		ids, s.filter.PageToken = append(ids, codec.Each(page.GetJobs(), (*ebbv1.Job).GetId)...), page.GetNextPageToken()
		if len(ids) > maxSelected {
			return nil, refusal.Invalid.Errorf("more than %d jobs match; narrow the filters, or give arrays' ids", maxSelected)
		}
	}
	return ids, nil
}

// confirm takes anything but a yes as a no, including the end of the input.
func (s *selection) confirm(ctx context.Context, verb string, jobs int) error {
	count := english.Plural(jobs, "job matches", "jobs match")
	if s.yes || jobs == 0 {
		fmt.Fprintf(os.Stderr, "%s.\n", count)
		return nil
	}
	fmt.Fprintf(os.Stderr, "%s. Really %s? [y/N] ", count, verb)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return refusal.Invalid.Errorf("nothing was changed; answer y, or give --yes")
		}
		return nil
	}
}

var (
	queuedJobs     = []ebbv1.State{ebbv1.State_STATE_QUEUED}
	startedJobs    = []ebbv1.State{ebbv1.State_STATE_STARTING, ebbv1.State_STATE_RUNNING}
	unfinishedJobs = slices.Concat(queuedJobs, startedJobs, []ebbv1.State{ebbv1.State_STATE_STOPPING})
)
