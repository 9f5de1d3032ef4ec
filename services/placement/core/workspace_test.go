package core_test

import (
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

func TestAnIdleWorkspaceGivesUpItsGPUs(t *testing.T) {
	for name, cpuPool := range map[string]bool{"and stops": false, "and carries on without": true} {
		t.Run(name, func(t *testing.T) {
			c, now := core.New(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			gpus := work.Inventory{Node: "g", AgentID: "g", Pool: "A100", Devices: []string{"0"}, CPUs: 8 * unit.CPU, Memory: unit.GiB}
			cpus := work.Inventory{Node: "c", AgentID: "c", Pool: work.NoGPU, CPUs: 8 * unit.CPU, Memory: 64 * unit.GiB}
			hear := func(workers ...work.WorkerReport) {
				_, err := c.Heartbeat(now, core.Report{Inventory: gpus, Workers: workers})
				if err == nil && cpuPool {
					_, err = c.Heartbeat(now, core.Report{Inventory: cpus})
				}
				if err != nil {
					t.Fatal(err)
				}
				c.Tick(now)
			}
			c.Lead(now)
			hear()
			id, err := c.Submit(now, work.Request{
				Class: work.HP, Name: "dev", Workspace: true, Command: []string{"sh"}, WorkingDir: "/home/ada",
				Terminal: work.TerminalSize{Rows: 24, Columns: 80}, Constraints: work.Constraints{Models: "A100"},
			})
			if err != nil {
				t.Fatal(err)
			}
			c.Tick(now)
			job := c.State().Job(id)
			worker := work.WorkerReport{WorkerID: work.WorkerID{Attempt: job.Attempt.ID}, StartedAt: now}
			for ; job.Attempt.Stop == nil && now.Sub(worker.StartedAt) < unit.Day; hear(worker) {
				now = now.Add(time.Minute)
				worker.Quiet = new(now.Sub(worker.StartedAt))
			}
			if idle := now.Sub(worker.StartedAt); idle != config.DefaultMaxIdle {
				t.Fatalf("it was stopped after %s", idle)
			}
			worker.Exit, worker.ExitedAt, worker.ExitCode = work.Exited, now, 129
			hear(worker)
			switch {
			case c.State().Job(id) == nil:
				t.Fatal("the workspace has ended")
			case cpuPool && (job.Attempt == nil || job.Attempt.Slots[0].Node != "c" || job.GPUs() != 0):
				t.Errorf("it has the attempt %+v", job.Attempt)
			case !cpuPool && (job.Attempt != nil || job.Pause == nil):
				t.Errorf("it has the attempt %+v and the hold %+v", job.Attempt, job.Pause)
			}
		})
	}
}
