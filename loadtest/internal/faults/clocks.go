package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
)

const (
	day = 24 * time.Hour
	// clockFile says how wrong the clock of a process of Options.WrongClockEbb is.
	clockFile = "clock-error"
)

// clockErrors alternate in sign. The largest cross the end of a month.
var clockErrors = []time.Duration{-5 * time.Minute, 40 * day, -40 * day, 90 * time.Minute}

func clockError(choice int) time.Duration { return clockErrors[choice%len(clockErrors)] }

// leadWithWrongClock acts out a machine that boots with a wrong date and runs one process of every service. These
// processes become the leaders, and then the clock jumps. They keep running when the fault is over.
func (r *run) leadWithWrongClock(ctx context.Context, f Fault) error {
	r.say("restart every standby with a clock that is off by %v, and kill every leader", clockError(f.Choice))
	if err := r.setClock(clockError(f.Choice)); err != nil {
		return err
	}
	leaders, standbys := map[Service]*replica{}, map[Service]*replica{}
	var conditions []func(context.Context) error
	for _, service := range services {
		leader, standby, err := r.roles(ctx, service)
		if err != nil {
			return err
		}
		leaders[service], standbys[service] = leader, standby
		standby.Kill()
		conditions = append(conditions, watchLogs("clock differs from that of NATS", standby.Process))
		if err := r.startWithWrongClock(standby.Process); err != nil {
			return err
		}
	}
	if err := r.await(ctx, "each standby has seen that its clock is wrong", allOf(conditions)); err != nil {
		return err
	}
	if err := r.replaceLeaders(ctx, leaders, standbys); err != nil {
		return err
	}
	if err := r.demandProgress(ctx); err != nil {
		return err
	}
	r.say("  that clock jumps, and is off by %v", clockError(f.Choice+1))
	err := r.setClock(clockError(f.Choice + 1))
	sleep(ctx, f.Length)
	return err
}

// replaceLeaders starts the old leaders again only when their standbys lead.
func (r *run) replaceLeaders(ctx context.Context, leaders, standbys map[Service]*replica) error {
	for _, leader := range leaders {
		leader.Kill()
	}
	for service, standby := range standbys {
		if err := process.Await(ctx, patience, func(ctx context.Context) error {
			return standby.says(ctx, service, "leader")
		}, standby.Process); err != nil {
			return fmt.Errorf("wait until %s takes over: %w", standby.Name, err)
		}
	}
	var err error
	for _, leader := range leaders {
		err = errors.Join(err, leader.Start())
	}
	return err
}

// startWithWrongClock affects this start only.
func (r *run) startWithWrongClock(p *process.Process) error {
	defer func(args, env []string) { p.Args, p.Env = args, env }(p.Args, p.Env)
	p.Args = slices.Concat([]string{r.WrongClockEbb}, p.Args[1:])
	p.Env = slices.Concat(p.Env, []string{"WRONG_CLOCK_FILE=" + r.path(clockFile)})
	return p.Start()
}

// setClock renames the file into place, so that no process reads half of it.
func (r *run) setClock(offset time.Duration) error {
	draft := r.path(clockFile + ".new")
	if err := os.WriteFile(draft, []byte(offset.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, r.path(clockFile))
}

// setRackClocks makes the clocks of a rack's simulated nodes jump under their workers. They stay wrong.
func (r *run) setRackClocks(f Fault) {
	r.say("set the clocks of rack %d wrong", f.Choice%racks+1)
	for node := f.Choice % racks; node < nodes; node += racks {
		r.machines.SetClock(node, clockError(f.Choice/racks+node/racks))
	}
}

func allOf(conditions []func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		for _, condition := range conditions {
			err = errors.Join(err, condition(ctx))
		}
		return err
	}
}
