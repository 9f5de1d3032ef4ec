// Package sample provides the sample cluster for the tests of the Slurm commands. Similar jobs and nodes were set up in
// Slurm 22.05. The tests expect the output that Slurm printed, adjusted for Ebb's ids, times and known differences.
package sample

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/jobview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/nodeview"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/timetext"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

var submitted = time.Date(2026, 12, 31, 10, 31, 8, 0, time.UTC)

func at(seconds int) *timestamppb.Timestamp {
	return timestamppb.New(submitted.Add(time.Duration(seconds) * time.Second))
}

// Clock is at the moment of looking.
func Clock() timetext.Clock { return timetext.Clock{Now: at(8).AsTime()} }

// Site has an admin who is logged in as root.
func Site() jobview.Site {
	return jobview.Site{Now: Clock().Now, Caller: "admin", Login: "root", Partitions: partitions()}
}

func partitions() []*ebbv1.Partition {
	return []*ebbv1.Partition{{Name: "gpu", IsDefault: true, Nodes: []string{"n1", "n2"}}}
}

// Cluster has a node that is in use, and another that is also being drained.
func Cluster() nodeview.Cluster {
	node := func(name string) *ebbv1.Node {
		used, idle := ebbv1.GpuState_GPU_STATE_BUDGETED, ebbv1.GpuState_GPU_STATE_IDLE
		return &ebbv1.Node{
			Name: name, State: ebbv1.NodeState_NODE_STATE_READY, GpuModel: "fake", Gpus: 4, FreeGpus: 2, Cpus: 8,
			FreeCpus: 3, MemoryBytes: 20000 << 20, FreeMemoryBytes: 20000 << 20,
			GpuStates: []ebbv1.GpuState{used, used, idle, idle},
		}
	}
	draining := node("n2")
	draining.Drain = &ebbv1.Drain{
		State: ebbv1.DrainState_DRAIN_STATE_DRAINING, Actor: "root", Reason: "fix", BeginTime: at(5),
	}
	return nodeview.NewCluster([]*ebbv1.Node{draining, node("n1")}, partitions())
}

// Job returns a job of the admin's that waits for room.
func Job(number uint64, name string) *ebbv1.Job {
	return &ebbv1.Job{
		Id: fmt.Sprint(number), Number: number, Name: name, User: "admin", Budget: "default", Workers: 1,
		State: ebbv1.State_STATE_QUEUED, Obstacle: ebbv1.Obstacle_OBSTACLE_ROOM, SubmitTime: at(0),
		WorkingDir: "/home/w", Output: "slurm-%j.out",
		Slurm: &ebbv1.SlurmJob{Partition: "gpu", Account: "root", Qos: "normal"},
	}
}

// Start gives a job an attempt with one CPU on a node.
func Start(job *ebbv1.Job, node string) *ebbv1.Job {
	job.State, job.Obstacle = ebbv1.State_STATE_RUNNING, ebbv1.Obstacle_OBSTACLE_UNSPECIFIED
	job.Attempts = append(job.Attempts, &ebbv1.Attempt{
		Number: uint32(len(job.GetAttempts()) + 1), StartTime: at(1), Workers: []*ebbv1.Worker{{Node: node, Cpus: 1}},
	})
	return job
}

// Stop ends a job's last attempt after four seconds, and leaves the job in a state.
func Stop(job *ebbv1.Job, outcome ebbv1.Outcome, code int32, state ebbv1.State) *ebbv1.Job {
	a := job.GetAttempts()[len(job.GetAttempts())-1]
	a.Outcome, a.ExitCode, a.EndTime, job.State = outcome, &code, at(5), state
	if state != ebbv1.State_STATE_QUEUED {
		job.EndTime, job.ExitCode = at(5), &code
	}
	return job
}

// Jobs returns jobs in most states, by number.
func Jobs() []*ebbv1.Job {
	const failed = ebbv1.State_STATE_FAILED
	gang := Start(Job(4, "a-very-long-job-name"), "n1")
	gang.Workers, gang.GpusPerWorker, gang.Cpus, gang.MemoryBytes = 2, 2, new(4.0), new(int64(2<<30))
	gang.Slurm.Tasks, gang.Slurm.CpusPerTask, gang.Slurm.Comment = 4, 2, "hi"
	gang.TimeLimit = durationpb.New(26 * time.Hour)
	gang.Attempts[0].Workers = []*ebbv1.Worker{
		{Node: "n1", Cpus: 4, Devices: []uint32{0, 1}}, {Node: "n2", Cpus: 4, Devices: []uint32{0, 1}},
	}
	held := Job(5, "held")
	held.HeldBy, held.TimeLimit = "admin", durationpb.New(5*time.Minute)
	jobs := []*ebbv1.Job{
		Stop(Start(Job(1, "ok"), "n1"), ebbv1.Outcome_OUTCOME_SUCCEEDED, 0, ebbv1.State_STATE_SUCCEEDED),
		Stop(Start(Job(2, "fail"), "n1"), ebbv1.Outcome_OUTCOME_FAILED, 3, failed),
		Stop(Start(Job(3, "sig"), "n1"), ebbv1.Outcome_OUTCOME_FAILED, 137, failed),
		gang, held,
	}
	for offset, index := range []uint32{0, 1, 2, 3, 4, 5, 8} {
		task := Job(6+uint64(offset), "arr")
		task.Id, task.ArrayPlace = fmt.Sprint("6_", index), &ebbv1.ArrayPlace{Id: 6, Index: index, Size: 7}
		task.Obstacle = ebbv1.Obstacle_OBSTACLE_ARRAY_LIMIT
		if index < 2 {
			Start(task, fmt.Sprint("n", index+1))
		}
		jobs = append(jobs, task)
	}
	dependent := Job(13, "dep")
	dependent.Obstacle, dependent.Dependencies = ebbv1.Obstacle_OBSTACLE_DEPENDENCY, []*ebbv1.Dependency{{JobId: "4"}}
	cancelled := Stop(Start(Job(14, "canc"), "n2"), ebbv1.Outcome_OUTCOME_CANCELLED, 143, ebbv1.State_STATE_CANCELLED)
	cancelled.Reason = "cancelled by admin"
	requeued := Stop(Start(Job(15, "req"), "n2"), ebbv1.Outcome_OUTCOME_REQUEUED, 143, ebbv1.State_STATE_QUEUED)
	requeued.Obstacle = ebbv1.Obstacle_OBSTACLE_BACKOFF
	return append(jobs, dependent, cancelled, requeued, Job(16, "big"))
}

// Named returns the Jobs that the cluster would for some ids.
func Named(ids []work.JobName) []*ebbv1.Job {
	return slices.DeleteFunc(Jobs(), func(job *ebbv1.Job) bool {
		return len(ids) > 0 && !slices.ContainsFunc(Site().Current(job).Aliases(), func(name work.JobName) bool {
			return slices.Contains(ids, name)
		})
	})
}

// WithArrayLimit gives the tasks among some jobs their array's limit.
func WithArrayLimit(jobs []jobview.Job) []jobview.Job {
	for i, j := range jobs {
		if j.Tasks != "" {
			jobs[i].ArrayLimit = 2
		}
	}
	return jobs
}

// Words splits a command line at its spaces. A tilde stands for a space within a word.
func Words(line string) []string {
	return codec.Each(strings.Fields(line), func(word string) string { return strings.ReplaceAll(word, "~", " ") })
}

// Text returns the output that a test expects. It drops the first line break, and the $ that marks the end of a line
// with trailing spaces.
func Text(expected string) string {
	return strings.ReplaceAll(strings.TrimPrefix(expected, "\n"), "$\n", "\n")
}
