package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/history"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Each side gets a new cluster of one 8-GPU node for each count of clients, and jobs of one GPU
// that outlast the run.
const (
	ebbFlood     = 10 * time.Second
	floodJobTime = 5 * time.Minute
)

var ebbClients = []int{64, 512}

func (b *Bench) submissions(ctx context.Context) ([]Row, error) {
	ours, first, err := both(b, func(r Release) (float64, error) {
		return b.bestRate(filepath.Base(string(r)), ebbClients, func(clients int) (float64, error) {
			return b.floodAPI(ctx, r, clients)
		})
	})
	row := Row{Work: "submissions a second over gRPC", Ebb: whole(ours), Beside: inFirstRelease(whole(first))}
	return []Row{row.atLeast(ours/first, 2)}, err
}

// bestRate tries each count of clients.
func (b *Bench) bestRate(name string, counts []int, measure func(clients int) (float64, error)) (best float64, _ error) {
	for _, clients := range counts {
		rate, err := measure(clients)
		if err != nil {
			return 0, err
		}
		b.note("%s, %d clients: %.0f a second", name, clients, rate)
		best = max(best, rate)
	}
	return best, nil
}

// withOneNode lends a new cluster of one simulated node to a function.
func (b *Bench) withOneNode(ctx context.Context, r Release, use func(*ebb.Up) error) error {
	up, err := b.up(ctx, r, "--no-node")
	if err != nil {
		return err
	}
	defer up.Stop()
	nodes, err := fleet.Join(ctx, up.Admin, fleet.Options{Nodes: 1})
	if err != nil {
		return err
	}
	return errors.Join(use(up), leave(nodes))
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

func (b *Bench) floodAPI(ctx context.Context, r Release, clients int) (rate float64, err error) {
	ids, receipts := generator.RequestIDs(), make([][]generator.Receipt, clients)
	err = b.withOneNode(ctx, r, func(up *ebb.Up) (err error) {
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
			return err
		}
		log, err := history.Read(ctx, up.Admin.API())
		if err != nil {
			return err
		}
		return firstOf(log.CheckReceipts(slices.Concat(receipts...)))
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
