package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/fleet"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// stopControlPlane keeps the control plane down for longer than the nodes' lease. The load's jobs are too short to be
// frozen, so it brings long jobs of its own, which must come through in the same attempt.
func (r *run) stopControlPlane(ctx context.Context, f Fault) error {
	for i := range r.racks { // a rack that is cut off may rightly lose its jobs
		r.racks[i].troubled.Lock()
		defer r.racks[i].troubled.Unlock()
	}
	jobs, err := r.startLongJobs(ctx)
	if err != nil {
		return err
	}
	name, victims := r.outageVictims(f.Choice)
	r.say("kill %s for %v", name, f.Length)
	for _, p := range victims {
		p.Kill()
	}
	sleep(ctx, f.Length)
	for _, p := range victims {
		if err := p.Start(); err != nil {
			return err
		}
	}
	for _, job := range jobs {
		if err := r.endLongJob(ctx, job, f.Length-r.NodeLease); err != nil {
			return err
		}
	}
	return r.awaitNATS(ctx)
}

func (c *cluster) outageVictims(choice int) (name string, _ []*process.Process) {
	switch choice % 3 {
	case 0:
		return "every NATS server", c.natsProcesses()
	case 1:
		return "both placements", c.processesOf(placement)
	default:
		return "both gateways and both placements", c.processesOf(gateway, placement)
	}
}

// startLongJobs returns a job of one worker and a gang, once both run. Nothing can evict them.
func (r *run) startLongJobs(ctx context.Context) (jobs []*ebbv1.Job, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	ids := generator.RequestIDs()
	for _, workers := range []uint32{1, 2} {
		request := generator.Job(fleet.GPUsPerNode*program.WholeGPU, time.Hour)
		request.RequestId, request.Workers = ids(len(jobs)), &workers
		request.Class, request.Budget = ebbv1.Class_CLASS_HP, budgets[0]
		job, err := r.pulse.submit(ctx, r.admin, request)
		if err != nil {
			return nil, fmt.Errorf("submit a long job: %w", err)
		}
		jobs = append(jobs, job)
		r.longJobs = append(r.longJobs, generator.Receipt{RequestID: request.GetRequestId(), Job: job.GetNumber()})
	}
	for i := range jobs {
		var err error
		jobs[i], err = r.awaitJob(ctx, jobs[i].GetId(), "runs", func(job *ebbv1.Job) bool {
			return job.GetState() == ebbv1.State_STATE_RUNNING
		})
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// endLongJob checks that the cluster knows of a job's freeze and has kept its attempt, and then cancels the job.
func (r *run) endLongJob(ctx context.Context, before *ebbv1.Job, leastFrozen time.Duration) error {
	last := len(before.GetAttempts()) - 1
	kept := func(job *ebbv1.Job) bool {
		return job.GetState() == ebbv1.State_STATE_RUNNING && len(job.GetAttempts()) == last+1
	}
	job, err := r.awaitJob(ctx, before.GetId(), "is known to have been frozen", func(job *ebbv1.Job) bool {
		return !kept(job) || job.GetAttempts()[last].GetInterrupted().AsDuration() >= leastFrozen/2
	})
	if err != nil {
		return err
	}
	if !kept(job) {
		return fmt.Errorf("job %s did not keep its attempt: %v", job.GetId(), job.GetAttempts())
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = client.Call(ctx, r.admin, ebbv1.EbbServiceClient.CancelJob, &ebbv1.CancelJobRequest{Id: job.GetId()})
	if err != nil {
		return fmt.Errorf("cancel job %s: %w", job.GetId(), err)
	}
	return nil
}

func (c *cluster) awaitJob(ctx context.Context, id, what string, is func(*ebbv1.Job) bool) (job *ebbv1.Job, _ error) {
	err := c.await(ctx, "job "+id+" "+what, func(ctx context.Context) (err error) {
		job, err = client.Call(ctx, c.admin, ebbv1.EbbServiceClient.GetJob, &ebbv1.GetJobRequest{Id: id})
		if err == nil && !is(job) {
			err = fmt.Errorf("it is in %v, with the attempts %v", job.GetState(), job.GetAttempts())
		}
		return err
	})
	return job, err
}
