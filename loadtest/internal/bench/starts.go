package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/slurm"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	startSamples = 21
	startWithin  = time.Minute
	// startPause bounds a random pause before each job. Without it they would fall in step with
	// a scheduler that ticks each second, and always just miss the tick.
	startPause = time.Second
)

// A launcher is a scheduler's command line, on a cluster of one node.
type launcher struct {
	submit    func(ctx context.Context, script string) error
	awaitIdle func(context.Context) error
}

func (b *Bench) starts(ctx context.Context) ([]Row, error) {
	ours, err := b.startsOnEbb(ctx)
	if err != nil {
		return nil, err
	}
	b.note("Ebb: %v", ours)
	row := Row{Work: "ebb submit to the process starting, median", Ebb: span(ours.Median())}
	if why := b.peerMissing(); why != nil {
		return []Row{row.withoutPeer("at most 0.1×", why)}, nil
	}
	var theirs latency.Sample
	err = b.withSlurm(ctx, slurm.Eager, func(peer *slurm.Cluster) (err error) {
		theirs, err = b.timeStarts(ctx, launcher{peer.Submit, peer.AwaitIdle})
		return err
	})
	if err != nil {
		return nil, err
	}
	b.note("Slurm: %v", theirs)
	row.Beside = span(theirs.Median()) + ", sbatch"
	return []Row{row.atMost(ours.Median().Seconds()/theirs.Median().Seconds(), 0.1)}, nil
}

func (b *Bench) startsOnEbb(ctx context.Context) (latency.Sample, error) {
	up, err := b.up(ctx, b.Ours, "--fake-gpus", "8", "--container-runtime", "none")
	if err != nil {
		return nil, err
	}
	defer up.Stop()
	var job string
	return b.timeStarts(ctx, launcher{
		submit: func(ctx context.Context, script string) (err error) {
			job, err = ebb.Installation{Binary: b.Ours.client(), Dir: up.Dir}.Run(ctx, up.Admin.Target, "submit", "-q", "--gpus", "1", "--", "sh", "-c", script)
			return err
		},
		awaitIdle: func(ctx context.Context) error {
			_, err := client.Call(ctx, up.Admin, ebbv1.EbbServiceClient.WaitJob,
				&ebbv1.WaitJobRequest{Id: strings.TrimSpace(job)})
			return err
		},
	})
}

// timeStarts times one job after another, from before the command is run to the job's first act,
// which is to write to a pipe.
func (b *Bench) timeStarts(ctx context.Context, l launcher) (sample latency.Sample, _ error) {
	path := filepath.Join(b.Dir, "started")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("make %s: %w", path, err)
	}
	defer os.RemoveAll(path)
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()

	pauses := rand.New(rand.NewPCG(1, 0))
	for range startSamples {
		time.Sleep(time.Duration(pauses.Int64N(int64(startPause))))
		took, err := timeStart(ctx, l, pipe)
		if err != nil {
			return nil, err
		}
		sample = append(sample, took)
	}
	return sample, nil
}

func timeStart(ctx context.Context, l launcher, pipe *os.File) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, startWithin)
	defer cancel()
	started := make(chan time.Time, 1)
	go func() {
		if _, err := pipe.Read(make([]byte, 1)); err == nil {
			started <- time.Now()
		}
	}()
	script := "echo > '" + strings.ReplaceAll(pipe.Name(), "'", `'\''`) + "'"
	began := time.Now()
	if err := l.submit(ctx, script); err != nil {
		return 0, err
	}
	select {
	case at := <-started:
		return at.Sub(began), l.awaitIdle(ctx)
	case <-ctx.Done():
		return 0, fmt.Errorf("a job did not start: %w", ctx.Err())
	}
}
