package faults

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

// patience is how long the cluster has for anything that is demanded of it.
const patience = 2 * time.Minute

// await also fails if a process has ended that no fault ended.
func (c *cluster) await(ctx context.Context, what string, condition func(context.Context) error) error {
	if err := process.Await(ctx, patience, condition, c.processes()...); err != nil {
		return fmt.Errorf("wait until %s: %w", what, err)
	}
	return nil
}

// watchLogs returns a condition that holds once one of the processes has logged a text since this call.
func watchLogs(text string, processes ...*process.Process) func(context.Context) error {
	before := countInLogs(text, processes...)
	return func(context.Context) error {
		if countInLogs(text, processes...) <= before {
			return fmt.Errorf("no log says %q", text)
		}
		return nil
	}
}

func countInLogs(text string, processes ...*process.Process) (n int) {
	for _, p := range processes {
		log, _ := os.ReadFile(p.Log()) // a log that cannot be read says nothing
		n += strings.Count(string(log), text)
	}
	return n
}

// awaitNATS returns once each server has caught up with the others.
func (c *cluster) awaitNATS(ctx context.Context) error {
	return c.await(ctx, "NATS is healthy", func(ctx context.Context) error {
		for _, s := range c.nats {
			if _, err := ebb.Get(ctx, s.monitor.URL()+"/healthz"); err != nil {
				return fmt.Errorf("%s: %w", s.Name, err)
			}
		}
		return nil
	})
}

// says returns nil if a replica is as ready as it can be, and has that role.
func (r *replica) says(ctx context.Context, service Service, role string) error {
	answer, err := ebb.Get(ctx, r.monitor.URL()+"/readyz")
	parts := strings.Split(answer, "\n")
	if role == "leader" && slices.Contains(parts, "ledger: cut off") { // so it says while ClickHouse is down
		return nil
	}
	if err == nil && !slices.Contains(parts, string(service)+": "+role) {
		err = fmt.Errorf("it is not the %s: %q", role, answer)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil
}

// roles returns a service's replicas, once one leads and the other could.
func (c *cluster) roles(ctx context.Context, service Service) (leader, standby *replica, _ error) {
	leader, standby = c.replicas[service][0], c.replicas[service][1]
	err := c.await(ctx, string(service)+" has a leader and a standby", func(ctx context.Context) error {
		if leader.says(ctx, service, "leader") != nil {
			leader, standby = standby, leader
			if err := leader.says(ctx, service, "leader"); err != nil {
				return err
			}
		}
		return standby.says(ctx, service, "standby")
	})
	return leader, standby, err
}

// awaitWhole returns once every service could stand another fault.
func (c *cluster) awaitWhole(ctx context.Context) error {
	for _, service := range services {
		if _, _, err := c.roles(ctx, service); err != nil {
			return err
		}
	}
	return c.awaitNATS(ctx)
}

// awaitDrained returns once each gateway says that every job has ended.
func (c *cluster) awaitDrained(ctx context.Context) error {
	for range replicas {
		api := c.admin.API()
		if err := c.await(ctx, "every job has ended", func(ctx context.Context) error {
			return generator.Drained(ctx, api)
		}); err != nil {
			return err
		}
	}
	return nil
}
