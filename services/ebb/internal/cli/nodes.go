package cli

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

var someNodes = takes(1, math.MaxInt, "the names of one or more nodes")

func nodesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "nodes",
		Short:   "List nodes and their free resources",
		Example: "  ebb nodes --gpu-model H100\n  ebb nodes --out-of-service --watch",
		Args:    noArguments,
	}
	request := &ebbv1.ListNodesRequest{PageSize: math.MaxInt32}
	command.Flags().Var(value(&request.GpuModels, "MODELS", "", parseModels), "gpu-model",
		"only nodes with one of these GPU models")
	command.Flags().StringArrayVar(&request.Labels, "label", nil, "only nodes with this `KEY=VALUE`; may be repeated")
	command.Flags().BoolVar(&request.OutOfService, "out-of-service", false,
		"only nodes that are not ready, or have a drain")

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListNodesResponse{}
		for more := true; more; more = all.GetNextPageToken() != "" {
			request.PageToken = all.GetNextPageToken()
			page, err := r.ListNodes(ctx, request)
			if err != nil {
				return err
			}
			all.Nodes, all.NextPageToken = append(all.Nodes, page.GetNodes()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error { return show.Nodes(w, all.GetNodes(), time.Now()) })
	})
}

func nodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "node NAME",
		Short:   "Show a node, or drain, resume or remove it",
		Example: "  ebb node n017",
		Args:    takes(1, 1, "one node's name, or drain, resume, lost or remove"),
	}
	command.AddCommand(drainCommand(), resumeCommand(), lostCommand(), removeNodeCommand())
	return watchable(command, func(ctx context.Context, r *remote, args []string) error {
		node, err := r.GetNode(ctx, &ebbv1.GetNodeRequest{Name: args[0]})
		if err != nil {
			return err
		}
		return r.print(node, func(w io.Writer) error { return show.Node(w, node, time.Now()) })
	})
}

func drainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain NAME...",
		Short: "Drain nodes: evict each job when its protection ends",
		Long: `Drain nodes for maintenance. A draining node accepts no new jobs. Each running job is evicted when its
protection (its guarantee or minimum runtime) ends. This command replaces any earlier drain of the same
nodes.`,
		Example: `  ebb node drain n17 --reason "bad fan"
  ebb node drain n17 n18 --at 2026-01-31T22:00:00+01:00 --deadline 30m`,
		Args: someNodes,
	}
	request := &ebbv1.DrainNodeRequest{}
	var begin, deadline moment
	command.Flags().StringVar(&request.Reason, "reason", "", "a `TEXT` that explains the drain")
	command.Flags().Var(value(&begin, "WHEN", "", parseMoment), "at",
		"begin at a time, or after a duration (default now)")
	command.Flags().Var(value(&deadline, "WHEN", "", parseMoment), "deadline",
		"evict even protected jobs to empty the nodes by this time, or this long after the drain begins")

	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		if err := errors.Join(begin.resolve(ctx, r), deadline.resolve(ctx, r)); err != nil {
			return err
		}
		if begin.at != nil {
			request.Begin = &ebbv1.DrainNodeRequest_BeginTime{BeginTime: begin.at}
		} else if begin.after != nil {
			request.Begin = &ebbv1.DrainNodeRequest_BeginAfter{BeginAfter: begin.after}
		}
		if deadline.at != nil {
			request.Deadline = &ebbv1.DrainNodeRequest_DeadlineTime{DeadlineTime: deadline.at}
		} else if deadline.after != nil {
			request.Deadline = &ebbv1.DrainNodeRequest_DeadlineAfter{DeadlineAfter: deadline.after}
		}
		return forEach(ctx, r, names, nodeStatus, func(name string) (*ebbv1.Node, error) {
			request.Name = name
			return r.DrainNode(ctx, request)
		})
	})
}

func resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume NAME...",
		Short:   "Let nodes accept jobs again, or cancel their drain",
		Example: "  ebb node resume n017 n018",
		Args:    someNodes,
	}
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		return forEach(ctx, r, names, nodeStatus, func(name string) (*ebbv1.Node, error) {
			return r.ResumeNode(ctx, &ebbv1.ResumeNodeRequest{Name: name})
		})
	})
}

func lostCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "lost NAME...",
		Short: "Declare nodes dead, so that their jobs are requeued at once",
		Long: `Declare nodes dead. Their jobs are requeued immediately, without waiting for the nodes' leases to
expire.

First make sure that each node is switched off. If a node has only lost its network connection, two
copies of its jobs could run at the same time.`,
		Example: "  ebb node lost n017",
		Args:    someNodes,
	}
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		return forEach(ctx, r, names, nodeStatus, func(name string) (*ebbv1.Node, error) {
			return r.DeclareNodeLost(ctx, &ebbv1.DeclareNodeLostRequest{Name: name})
		})
	})
}

func removeNodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NAME...",
		Short: "Remove nodes that have no jobs from the cluster",
		Long: `Remove nodes that have no jobs from the cluster. If an agent is still running on a removed node, the
agent exits. The node joins again if its agent is restarted. To prevent that, run ebb token revoke
--node NAME.`,
		Example: "  ebb node remove n017",
		Args:    someNodes,
	}
	removed := func(node *ebbv1.RemoveNodeResponse) string { return show.Text(node.GetName()) + " has been removed" }
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		return forEach(ctx, r, names, removed, func(name string) (*ebbv1.RemoveNodeResponse, error) {
			return r.RemoveNode(ctx, &ebbv1.RemoveNodeRequest{Name: name})
		})
	})
}

func nodeStatus(node *ebbv1.Node) string { return show.NodeStatus(node, time.Now()) }

// A moment is a time, a date or a duration. The cluster turns a duration into a time, by its own clock.
type moment struct {
	at    *timestamppb.Timestamp
	after *durationpb.Duration
	day   *rating.Day
}

// resolve turns a date into the time at which that day begins in the cluster's calendar.time_zone.
func (m *moment) resolve(ctx context.Context, r *remote) error {
	if m.day == nil {
		return nil
	}
	zone, err := r.zone(ctx, nil)
	if err != nil {
		return err
	}
	m.at = timestamppb.New(m.day.Start(zone))
	return nil
}

func parseMoment(text string) (moment, error) {
	if d, err := unit.ParseDuration(text); err == nil {
		return moment{after: durationpb.New(d)}, nil
	}
	if day, err := rating.ParseDay(text); err == nil {
		return moment{day: &day}, nil
	}
	if t, err := parseTime(text); err == nil {
		return moment{at: timestamppb.New(t)}, nil
	}
	return moment{}, errors.New("expected a duration with a unit, such as 30m, or a time with its zone, " +
		"such as 2026-01-31T22:00:00+01:00, or a date")
}
