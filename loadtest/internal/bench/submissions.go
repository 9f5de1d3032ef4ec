package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/history"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	"github.com/ebb-scheduler/ebb/loadtest/internal/slurm"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Each side gets a new cluster of one 8-GPU node for each count of clients, and jobs of one GPU
// that outlast the run. Ebb must keep its rate up for longer, behind a far longer queue.
const (
	ebbFlood, slurmFlood = 10 * time.Second, 3 * time.Second
	floodJobTime         = 5 * time.Minute
)

var ebbClients, slurmClients = []int{64, 512}, []int{2, 4, 8, 16}

func (b *Bench) submissions(ctx context.Context) ([]Row, error) {
	var ours, theirs float64
	for _, clients := range ebbClients {
		rate, err := b.floodEbb(ctx, clients)
		if err != nil {
			return nil, err
		}
		b.note("Ebb, %d clients: %.0f a second", clients, rate)
		ours = max(ours, rate)
	}
	row := Row{Work: "submissions a second, each acknowledged", Ebb: fmt.Sprintf("%.0f", ours)}
	if why := b.peerMissing(); why != nil {
		return []Row{row.withoutPeer("at least 20×", why)}, nil
	}
	for _, tuning := range []slurm.Tuning{slurm.Eager, slurm.Deferred} {
		for _, clients := range slurmClients {
			rate, err := b.floodSlurm(ctx, tuning, clients)
			if err != nil {
				return nil, err
			}
			b.note("Slurm, %d clients, %s: %.0f a second", clients, tuning, rate)
			theirs = max(theirs, rate)
		}
	}
	row.Beside = fmt.Sprintf("%.0f, Slurm's best", theirs)
	return []Row{row.atLeast(ours/theirs, 20)}, nil
}

// flood has each client submit one job after another for a time. The jobs are numbered from 1.
func flood(
	ctx context.Context, clients int, length time.Duration, submit func(ctx context.Context, client, job int) error,
) (jobs int, rate float64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, length+time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var sent atomic.Int64
	began := time.Now()
	for client := range clients {
		group.Go(func() (err error) {
			for err == nil && time.Since(began) < length {
				err = submit(ctx, client, int(sent.Add(1)))
			}
			return err
		})
	}
	err := group.Wait()
	return int(sent.Load()), float64(sent.Load()) / time.Since(began).Seconds(), err
}

func (b *Bench) floodEbb(ctx context.Context, clients int) (rate float64, err error) {
	up, err := b.up(ctx, "--no-node")
	if err != nil {
		return 0, err
	}
	defer up.Stop()
	nodes, err := fleet.Join(ctx, up.Admin, fleet.Options{Nodes: 1})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, leave(nodes)) }()

	ids, receipts := generator.RequestIDs(), make([][]generator.Receipt, clients)
	_, rate, err = flood(ctx, clients, ebbFlood, func(ctx context.Context, from, n int) error {
		request := generator.Job(program.WholeGPU, floodJobTime)
		request.RequestId = ids(n)
		job, err := client.Call(ctx, up.Admin, ebbv1.EbbServiceClient.SubmitJob, request)
		receipts[from] = append(receipts[from], generator.Receipt{
			RequestID: request.GetRequestId(), Job: job.GetNumber(),
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	log, err := history.Read(ctx, up.Admin.API())
	if err != nil {
		return 0, err
	}
	return rate, firstOf(log.CheckReceipts(slices.Concat(receipts...)))
}

func (b *Bench) floodSlurm(ctx context.Context, tuning slurm.Tuning, clients int) (rate float64, err error) {
	script := fmt.Sprint("sleep ", floodJobTime.Seconds())
	err = b.withSlurm(ctx, tuning, func(peer *slurm.Cluster) (err error) {
		var sent int
		sent, rate, err = flood(ctx, clients, slurmFlood, func(ctx context.Context, _, _ int) error {
			return peer.Submit(ctx, script)
		})
		if err != nil {
			return err
		}
		kept, err := peer.Jobs(ctx)
		if err == nil && kept != sent {
			err = fmt.Errorf("sbatch acknowledged %d jobs, but squeue lists %d", sent, kept)
		}
		return err
	})
	return rate, err
}

// leave switches a fleet off, and returns what it found wrong.
func leave(nodes *fleet.Fleet) error {
	record, err := nodes.Leave()
	return errors.Join(err, firstOf(record.Check()))
}

func firstOf(findings []string) error {
	if len(findings) == 0 {
		return nil
	}
	return fmt.Errorf("%d findings, the first: %s", len(findings), findings[0])
}
