package faults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strings"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// One node is ebb agent itself, with a pretend GPU. Each of its workers adds a line to a file.
const (
	realNode, realPool = "real", "FAKE"
	realRack           = 1
	startsFile         = "starts"
)

func (c *cluster) startAgent(ctx context.Context) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	token, err := client.Call(ctx, c.admin, ebbv1.EbbServiceClient.CreateToken,
		&ebbv1.CreateTokenRequest{Node: realNode})
	if err != nil {
		return fmt.Errorf("create a token for the real node: %w", err)
	}
	c.agent = c.Server("agent", "agent", "--name", realNode, "--data-dir", c.path("agent"), "--fake-gpus", "1",
		"--container-runtime", "none",
		"--allow-root", "--default-user", me.Username, "--token-file", c.path("node.token"), "--server",
		strings.Join(c.racks[realRack].urls, ","))
	if err := errors.Join(os.WriteFile(c.path("node.token"), []byte(token.GetSecret()), 0o600), c.agent.Start()); err != nil {
		return err
	}
	return c.await(ctx, "the real node has joined", func(ctx context.Context) error {
		_, err := c.admin.API().GetNode(ctx, &ebbv1.GetNodeRequest{Name: realNode})
		return err
	})
}

// keepRealNodeBusy runs one job after another, and a last one once it is told that all is healed.
func (r *run) keepRealNodeBusy(
	ctx context.Context, healed <-chan struct{},
) (receipts []generator.Receipt, err error) {
	for ids, last := generator.RequestIDs(), false; !last && err == nil; {
		select {
		case <-healed:
			last = true
		default:
		}
		request := generator.Job(program.WholeGPU, 0)
		request.RequestId, request.GpuModel, request.Class, request.Budget = ids(len(receipts)), realPool,
			ebbv1.Class_CLASS_HP, budgets[0]
		request.Command = []string{"sh", "-c", `echo $EBB_JOB_ID $EBB_ATTEMPT >> "$0"; sleep 1`, r.path(startsFile)}
		var job *ebbv1.Job
		job, err = r.runToEnd(ctx, request)
		receipts = append(receipts, generator.Receipt{RequestID: request.GetRequestId(), Job: job.GetNumber()})
	}
	return receipts, err
}

func (r *run) runToEnd(ctx context.Context, request *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*patience) // it may meet one fault after another
	defer cancel()
	job, err := r.pulse.submit(ctx, r.admin, request)
	if err == nil {
		job, err = client.Call(ctx, r.admin, ebbv1.EbbServiceClient.WaitJob, &ebbv1.WaitJobRequest{Id: job.GetId()})
	}
	if err != nil {
		return nil, fmt.Errorf("run a job on the real node: %w", err)
	}
	return job, nil
}

// realRecord says which workers the real node started, though not when.
func (c *cluster) realRecord() (record fleet.Record, _ error) {
	starts, err := os.ReadFile(c.path(startsFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(starts)) {
		life := fleet.Life{Node: realNode}
		if _, err := fmt.Sscan(line, &life.Worker.Job, &life.Worker.Attempt); err != nil {
			return nil, fmt.Errorf("a worker of the real node wrote %q: %w", line, err)
		}
		record = append(record, life)
	}
	return record, nil
}
