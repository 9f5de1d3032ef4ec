package cli

import (
	"context"
	"io"
	"math"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func eventsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "events",
		Short: "Print the event log",
		Example: `  ebb events --job 17
  ebb events --budget vision --type attempt_evicted --from 2026-01-01 --to 2026-02-01
  ebb events -f -o json --resume 4711.2`,
		Args: noArguments,
	}
	request, flags := &ebbv1.ReadEventsRequest{}, command.Flags()
	var from, to pastTime
	flags.BoolVarP(&request.Follow, "follow", "f", false, "keep printing new events as they happen")
	flags.StringVar(&request.JobId, "job", "", "only the events of the job with this `ID`")
	flags.StringVar(&request.Budget, "budget", "",
		"only the events of the budget with this `PATH`, and of the budgets under it")
	flags.StringVar(&request.Node, "node", "", "only the events of the node with this `NAME`, and of the jobs on it")
	flags.StringSliceVar(&request.Types, "type", nil,
		"only events whose type is in this `LIST`, such as attempt_evicted,job_ended")
	flags.Var(value(&from, "TIME", "", parsePastTime), "from",
		"begin at this time, or at a duration before now, such as 2h")
	flags.Var(value(&to, "TIME", "", parsePastTime), "to", "end before this time")
	flags.Var(value(&request.AfterPosition, "POSITION", "", whole[uint64](0, math.MaxInt64)), "after",
		"begin after this position of the log")
	flags.StringVar(&request.ResumeToken, "resume", "",
		"begin after the event with this resume_token, a `TOKEN` that -o json prints")
	command.MarkFlagsMutuallyExclusive("after", "resume")

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		if err := r.resolve(ctx, nil, &from, &to); err != nil {
			return err
		}
		request.StartTime, request.EndTime = codec.EncodeTime(from.time), codec.EncodeTime(to.time)
		return r.eachEvent(ctx, request, func(logged *ebbv1.LoggedEvent) error {
			return r.printLine(logged, func(w io.Writer) error { return show.Event(w, logged) })
		})
	})
}

// eachEvent hands each event to a function once, however often the cluster restarts meanwhile.
func (r *remote) eachEvent(
	ctx context.Context, request *ebbv1.ReadEventsRequest, handle func(*ebbv1.LoggedEvent) error,
) error {
	return client.Persist(ctx, func() error {
		stream, err := r.ReadEvents(ctx, request)
		return receive(stream, err, func(logged *ebbv1.LoggedEvent) error {
			request.ResumeToken = logged.GetResumeToken()
			return handle(logged)
		})
	})
}
