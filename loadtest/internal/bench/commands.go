package bench

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	"github.com/ebb-scheduler/ebb/loadtest/internal/slurm"
)

const (
	startupSamples = 200
	loopTime       = 3 * time.Second
)

var loopClients = []int{1, 2, 4, 8, 16}

// startups has the programs take turns, so that all meet the same machine.
func (b *Bench) startups(ctx context.Context) ([]Row, error) {
	programs := [...]string{b.Ours.ebb(), b.Ours.client(), b.First.ebb()}
	var times [len(programs)]latency.Sample
	for range startupSamples {
		for i, path := range programs {
			began := time.Now()
			if _, err := process.Output(exec.CommandContext(ctx, path, "version")); err != nil {
				return nil, err
			}
			times[i] = append(times[i], time.Since(began))
		}
	}
	return []Row{
		noSlower("ebb version, median", times[0].Median(), times[2].Median()),
		noSlower("the same with the client-only build", times[1].Median(), times[2].Median()),
	}, nil
}

// loops starts a process for each job, as a shell loop does. Each scheduler is judged by its best number of loops.
func (b *Bench) loops(ctx context.Context) ([]Row, error) {
	ours, err := b.bestRate("the client", loopClients, func(clients int) (float64, error) {
		return b.loopOnEbb(ctx, b.Ours, b.Ours.client(), clients)
	})
	if err != nil {
		return nil, err
	}
	first, err := b.bestRate("the first release", loopClients, func(clients int) (float64, error) {
		return b.loopOnEbb(ctx, b.First, b.First.ebb(), clients)
	})
	if err != nil {
		return nil, err
	}
	row := Row{Work: "ebb submit in shell loops, jobs a second", Ebb: whole(ours)}
	if why := b.peerMissing(); why != nil {
		return []Row{row.withoutPeer("at least 0.8×", why)}, nil
	}
	var theirs float64
	for _, tuning := range []slurm.Tuning{slurm.Eager, slurm.Deferred} {
		rate, err := b.bestRate("Slurm with "+string(tuning), loopClients, func(clients int) (float64, error) {
			return b.loopOnSlurm(ctx, tuning, clients)
		})
		if err != nil {
			return nil, err
		}
		theirs = max(theirs, rate)
	}
	row.Beside = whole(theirs) + ", sbatch; " + inFirstRelease(whole(first))
	return []Row{row.atLeast(ours/theirs, 0.8)}, nil
}

func (b *Bench) loopOnEbb(ctx context.Context, r Release, binary string, clients int) (rate float64, err error) {
	args := append([]string{"submit", "--gpus", "1", "--gpu-model", program.Pool, "--"},
		program.Program{Share: program.WholeGPU, RunTime: floodJobTime}.Command()...)
	err = b.withOneNode(ctx, r, func(up *ebb.Up) (err error) {
		_, rate, err = flood(ctx, clients, loopTime, func(ctx context.Context, _, _ int) error {
			_, err := ebb.Installation{Binary: binary, Dir: up.Dir}.Run(ctx, up.Admin.Target, args...)
			return err
		})
		return err
	})
	return rate, err
}

func (b *Bench) loopOnSlurm(ctx context.Context, tuning slurm.Tuning, clients int) (rate float64, err error) {
	script := fmt.Sprint("sleep ", floodJobTime.Seconds())
	err = b.withSlurm(ctx, tuning, func(peer *slurm.Cluster) (err error) {
		var sent int
		sent, rate, err = flood(ctx, clients, loopTime, func(ctx context.Context, _, _ int) error {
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
