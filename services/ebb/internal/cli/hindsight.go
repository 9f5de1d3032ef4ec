//go:build !client

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
	"github.com/ebb-scheduler/ebb/services/internal/verify/hindsight"
	"github.com/ebb-scheduler/ebb/services/placement"
	"github.com/ebb-scheduler/ebb/services/simulator"
)

func stateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "state",
		Short:   "Show the cluster's nodes, attempts, holds, queue and quota at a past time",
		Example: "  ebb audit state --at 2026-01-31T22:00:00Z\n  ebb audit state --position 4711 -o json",
		Args:    noArguments,
	}
	request := &ebbv1.GetClusterStateRequest{}
	var at pastTime
	command.Flags().Var(value(&at, "TIME", "", parsePastTime), "at",
		"at this time, or at a duration before now, such as 2h (default now)")
	command.Flags().Var(value(&request.Position, "POSITION", "", whole[uint64](1, math.MaxInt64)), "position",
		"just after this commit of the log")
	command.MarkFlagsMutuallyExclusive("at", "position")

	return onLog(command, func(ctx context.Context, r *remote, export codec.Commits, _ []string) (err error) {
		if err := r.resolve(ctx, export, &at); err != nil {
			return err
		}
		request.Time = codec.EncodeTime(at.time)
		var state *ebbv1.ClusterState
		if export != nil {
			state, err = hindsight.State(export, request)
		} else {
			state, err = r.GetClusterState(ctx, request)
		}
		if err != nil {
			return err
		}
		return r.print(state, func(w io.Writer) error { return show.ClusterState(w, state) })
	})
}

func storyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "story ID",
		Short:   "Explain what happened to a job, an attempt or a charge, and why",
		Example: "  ebb audit story 17\n  ebb audit story 17.2\n  ebb audit story 17.2.1",
		Args:    takes(1, 1, "the id of a job (17), an attempt (17.2) or a charge (17.2.1)"),
	}
	return onLog(command, func(ctx context.Context, r *remote, export codec.Commits, args []string) error {
		subject, err := hindsight.ParseSubject(args[0])
		if err != nil {
			return err
		}
		var story *ebbv1.Story
		if export != nil {
			story, err = hindsight.Story(export, subject, func(work.Spec) bool { return true })
		} else {
			story, err = r.GetStory(ctx, &ebbv1.GetStoryRequest{Id: args[0]})
		}
		if err != nil {
			return err
		}
		return r.print(story, func(w io.Writer) error { return show.Story(w, story) })
	})
}

func whatIfCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "what-if",
		Short:   "Replay past jobs in the simulator, with another policy or config",
		Example: "  ebb audit what-if --policy static,fcfs --from 7d\n  ebb audit what-if --config next.yaml --out what-if",
		Args:    noArguments,
	}
	o, flags := simulator.WhatIfOptions{Progress: os.Stderr, ProgressIsTerminal: redraws(os.Stderr)}, command.Flags()
	var configPath string
	var from, to pastTime
	flags.Var(value(&o.Policies, "LIST", "", listOf(placement.Policies().Parse)), "policy", "the policies to try")
	flags.StringVar(&configPath, "config", "", "a cluster.yaml `FILE` to use for the whole simulation")
	flags.Var(value(&from, "TIME", "", parsePastTime), "from",
		"count only the jobs submitted since this time, or within this duration before now")
	flags.Var(value(&to, "TIME", "", parsePastTime), "to", "stop before this time (default the end of the log)")
	flags.StringVar(&o.OutDir, "out", "", "a `DIR` to write each schedule to")
	command.MarkFlagsOneRequired("policy", "config")

	return onLog(command, func(ctx context.Context, r *remote, log codec.Commits, _ []string) error {
		if configPath != "" {
			_, alternative, err := readConfig(configPath)
			if err != nil {
				return err
			}
			o.Config = &alternative
		}
		if err := r.resolve(ctx, log, &from, &to); err != nil {
			return err
		}
		o.From, o.To = from.time, to.time
		if log == nil {
			log = r.commits(ctx)
		}
		comparison, err := simulator.WhatIf(ctx, log, o)
		if err != nil {
			return err
		}
		reportLeftOut(comparison.LeftOut)
		return printComparison(comparison, r.format)
	})
}

func printComparison(c *simulator.Comparison, output format) error {
	if output == formatJSON {
		return json.NewEncoder(os.Stdout).Encode(c)
	}
	fmt.Printf("The jobs submitted from %s to %s\n\n",
		c.From.Local().Format(time.DateTime), c.To.Local().Format(time.DateTime))
	if err := show.Table(os.Stdout, c.Table()); err != nil {
		return err
	}
	fmt.Println(
		"\nReplayed is the simulation with no changes, so compare each alternative with it. All simulations assume:")
	for _, assumption := range c.Assumptions {
		fmt.Println("-", assumption)
	}
	return nil
}

// onLog makes a command that reads a cluster's log, or with --file an export, which is otherwise nil.
func onLog(
	command *cobra.Command, run func(ctx context.Context, r *remote, export codec.Commits, args []string) error,
) *cobra.Command {
	return onClusterOrExport(command, func(ctx context.Context, r *remote, file *os.File, args []string) error {
		if file == nil {
			return run(ctx, r, nil, args)
		}
		return run(ctx, r, commitsOf(ctx, file), args)
	})
}

// commitsOf reads an export, and believes no commit that breaks a hash chain.
func commitsOf(ctx context.Context, file *os.File) codec.Commits {
	begun := false
	return codec.DecodeCommits(func(yield func(events.Entry, error) bool) {
		export, err := io.Reader(file), error(nil)
		if begun || !isPipe(file) {
			export, err = logIn(file)
		}
		if err != nil {
			yield(events.Entry{}, err)
			return
		}
		begun = true
		var verifier events.Verifier
		for entry, err := range events.ReadExport(export) {
			if err == nil {
				err = verifier.Verify(entry)
			}
			if err != nil {
				err = refusal.Invalid.Errorf("%s: %v", file.Name(), err)
			}
			if !yield(entry, errors.Join(err, ctx.Err())) {
				return
			}
		}
	})
}

// commits puts the event stream together again, but for the commits that have no events.
func (r *remote) commits(ctx context.Context) codec.Commits {
	return func(yield func(event.Commit, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var commit event.Commit
		errEnough := errors.New("no more is wanted")
		err := r.eachEvent(ctx, &ebbv1.ReadEventsRequest{Unredacted: true}, func(logged *ebbv1.LoggedEvent) error {
			if logged.GetPosition() != commit.Position {
				if commit.Position != 0 && !yield(commit, nil) {
					return errEnough
				}
				commit = event.Commit{Position: logged.GetPosition(), Time: logged.GetTime().AsTime()}
			}
			e, err := codec.DecodeEvent(logged.GetEvent())
			commit.Events = append(commit.Events, e)
			return err
		})
		if !errors.Is(err, errEnough) {
			yield(commit, err)
		}
	}
}
