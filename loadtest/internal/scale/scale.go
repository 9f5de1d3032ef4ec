// Package scale measures how long users wait on a large cluster with a very long queue. It runs real processes, and
// measures before and after a failover of the placement service.
package scale

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	jobsPerNode = 200
	arraySize   = 500
	// runTime outlasts the test.
	runTime = 4 * time.Hour
)

// Options describe a run. Its paths are absolute.
type Options struct {
	// Ebb, Client and NATS are binaries. Dir gets the data and the log of every process.
	Ebb, Client, NATS, Dir string
	Nodes                  int
	// Watch is how long users are timed before the failover, and again after it.
	Watch time.Duration
}

// Run writes each figure as soon as it has been measured.
func Run(ctx context.Context, o Options, report io.Writer) error {
	if o.Nodes < arraySize/jobsPerNode+1 {
		return fmt.Errorf("%d nodes were asked for, expected at least %d", o.Nodes, arraySize/jobsPerNode+1)
	}
	c := &cluster{Installation: ebb.Installation{Binary: o.Ebb, Dir: o.Dir}}
	defer c.stop()
	if err := c.start(ctx, o.NATS); err != nil {
		return err
	}
	began := time.Now()
	nodes, err := fleet.Join(ctx, c.admin, fleet.Options{Nodes: o.Nodes})
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "%d nodes joined in %v\n", o.Nodes, latency.Round(time.Since(began)))
	err = c.measure(ctx, o, report)
	record, refusal := nodes.Leave()
	for _, finding := range record.Check() {
		err = errors.Join(err, errors.New(finding))
	}
	return errors.Join(err, refusal)
}

func (c *cluster) measure(ctx context.Context, o Options, report io.Writer) error {
	began, arrays := time.Now(), o.Nodes*jobsPerNode/arraySize
	if err := c.fill(ctx, arrays); err != nil {
		return err
	}
	fmt.Fprintf(report, "%d jobs were queued in %v\n", arrays*arraySize, latency.Round(time.Since(began)))
	users, err := c.users(ctx, o.Client, arrays*arraySize)
	if err != nil {
		return err
	}
	if err := c.watch(ctx, users, o.Watch, report); err != nil {
		return err
	}
	if err := c.killPlacement(ctx); err != nil {
		return err
	}
	began = time.Now()
	if err := c.submit(ctx, generator.RequestIDs()(0), 0, ""); err != nil {
		return err
	}
	fmt.Fprintf(report, "placement was killed, and a job was accepted after %v\n", latency.Round(time.Since(began)))
	if err := c.watch(ctx, users, o.Watch, report); err != nil {
		return err
	}
	return c.checkNodes(ctx)
}

// fill submits arrays of every team and of several sizes, so that the jobs wait in many queues.
func (c *cluster) fill(ctx context.Context, arrays int) error {
	ids := generator.RequestIDs()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := range arrays {
		group.Go(func() error { return c.submit(ctx, ids(i), i, fmt.Sprint("1-", arraySize)) })
	}
	return group.Wait()
}

func (c *cluster) submit(ctx context.Context, requestID string, i int, array string) error {
	request := generator.Job(program.WholeGPU<<(i%7%4), runTime)
	request.RequestId, request.Array, request.Budget = requestID, array, teamName(i)
	request.Class, request.Priority = ebbv1.Class_CLASS_BUDGETED, int32(i/teams)
	_, err := client.Call(ctx, c.admin, ebbv1.EbbServiceClient.SubmitJob, request)
	return err
}

func (c *cluster) watch(ctx context.Context, users []user, length time.Duration, report io.Writer) error {
	samples, err := timeUsers(ctx, users, length)
	if err != nil {
		return err
	}
	for i, u := range users {
		fmt.Fprintf(report, "  %-18s %v\n", u.name, samples[i])
	}
	for _, p := range c.processes {
		if bytes, err := p.Memory(); err == nil { // the placement that was killed has none
			fmt.Fprintf(report, "  %-18s %d MB\n", p.Name, bytes/1e6)
		}
	}
	return nil
}

// checkNodes fails if the load or the failover has made the cluster give up on any node.
func (c *cluster) checkNodes(ctx context.Context) error {
	nodes, err := client.Call(ctx, c.admin, ebbv1.EbbServiceClient.ListNodes, &ebbv1.ListNodesRequest{})
	for _, n := range nodes.GetNodes() {
		if n.GetState() != ebbv1.NodeState_NODE_STATE_READY {
			return fmt.Errorf("node %s is %v", n.GetName(), n.GetState())
		}
	}
	return err
}
