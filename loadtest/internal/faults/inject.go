package faults

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	"github.com/ebb-scheduler/ebb/loadtest/internal/proxy"
)

// inject returns once the fault is over, unless it is of a kind that goes on.
func (r *run) inject(ctx context.Context, f Fault) error {
	switch f.Kind {
	case KillNATS:
		return r.killNATS(ctx, f)
	case KillAgent:
		return r.crash(ctx, r.agent, f.Length)
	case WrongClock:
		return r.leadWithWrongClock(ctx, f)
	case WrongNodeClock:
		r.setRackClocks(f)
		return nil
	case FullDisk:
		return r.fillStore(ctx, f)
	case ControlPlaneOutage:
		return r.stopControlPlane(ctx, f)
	case ResetRack, BlackHoleRack:
		r.cutRack(ctx, f)
		return nil
	case KillClickHouse, Outage:
		r.clickHouseDown.Lock()
		r.say("kill clickhouse for %v", f.Length)
		r.clickHouse.Kill()
		r.lingering.Go(func() error {
			defer r.clickHouseDown.Unlock()
			sleep(ctx, f.Length)
			return r.clickHouse.Start()
		})
		return nil
	default:
		return r.strikeService(ctx, f)
	}
}

func (r *run) strikeService(ctx context.Context, f Fault) error {
	leader, standby, err := r.roles(ctx, f.Service)
	if err != nil {
		return err
	}
	switch f.Kind {
	case KillStandby:
		return r.crash(ctx, standby.Process, f.Length)
	case KillLeader:
		if f.Service != placement {
			return r.crash(ctx, leader.Process, f.Length) // it may be back before its lease has run out
		}
		r.say("kill %s, the leader", leader.Name)
		if err := r.timeRecovery(ctx, leader.Kill, &r.takeovers); err != nil {
			return err
		}
		return leader.Start()
	case PauseLeader:
		return r.pause(ctx, f, leader, standby)
	default:
		victim, role := leader, "leader"
		if f.Choice%4 == 3 {
			victim, role = standby, "standby"
		}
		r.say("%s %s, the %s, from NATS for %v", cutVerb(f.Kind), victim.Name, role, f.Length)
		cut(&victim.link, f.Kind)
		defer victim.link.Mend()
		sleep(ctx, f.Length)
		return nil
	}
}

func (r *run) crash(ctx context.Context, p *process.Process, length time.Duration) error {
	r.say("kill %s for %v", p.Name, length)
	p.Kill()
	sleep(ctx, length)
	return p.Start()
}

// killNATS brings the server back only once the others have done without it.
func (r *run) killNATS(ctx context.Context, f Fault) error {
	victim := r.nats[f.Choice%natsServers]
	r.say("kill %s", victim.Name)
	if err := r.timeRecovery(ctx, victim.Kill, &r.elections); err != nil {
		return err
	}
	sleep(ctx, f.Length)
	if err := victim.Start(); err != nil {
		return err
	}
	return r.awaitNATS(ctx)
}

// pause resumes the leader only after its standby has taken over, and so past its lease.
func (r *run) pause(ctx context.Context, f Fault, leader, standby *replica) (err error) {
	r.say("pause %s, the leader", leader.Name)
	defer leader.Signal(syscall.SIGCONT)
	freeze := func() { leader.Signal(syscall.SIGSTOP) }
	if f.Service == placement {
		err = r.timeRecovery(ctx, freeze, &r.takeovers)
	} else {
		freeze()
	}
	if err == nil {
		err = r.await(ctx, standby.Name+" takes over", func(ctx context.Context) error {
			return standby.says(ctx, f.Service, "leader")
		})
	}
	sleep(ctx, f.Length)
	return err
}

func (r *run) timeRecovery(ctx context.Context, strike func(), into *latency.Sample) error {
	struck := time.Now()
	strike()
	sleep(ctx, signalTime)
	acknowledged, err := r.pulse.await(ctx)
	if err != nil {
		return err
	}
	*into = append(*into, acknowledged.Sub(struck))
	r.say("  a job was acknowledged after %v", latency.Round(acknowledged.Sub(struck)))
	return nil
}

// signalTime lets SIGSTOP reach every thread, so that no last answer passes for a takeover.
const signalTime = 100 * time.Millisecond

// cutRack cuts a quarter of the nodes off from one gateway, or from both.
func (r *run) cutRack(ctx context.Context, f Fault) {
	rack := &r.racks[f.Choice%racks]
	links, from := rack.links[:], "both gateways"
	if one := f.Choice / racks % (replicas + 1); one < replicas {
		links, from = links[one:one+1], fmt.Sprint("gateway-", one+1)
	}
	rack.troubled.Lock()
	r.say("%s rack %d from %s for %v", cutVerb(f.Kind), f.Choice%racks+1, from, f.Length)
	for i := range links {
		cut(&links[i], f.Kind)
	}
	r.lingering.Go(func() error {
		defer rack.troubled.Unlock()
		sleep(ctx, f.Length)
		for i := range links {
			links[i].Mend()
		}
		return nil
	})
}

func isBlackHole(kind Kind) bool { return kind == BlackHoleService || kind == BlackHoleRack }

func cut(link *proxy.Link, kind Kind) {
	if isBlackHole(kind) {
		link.BlackHole()
	} else {
		link.Reset()
	}
}

func cutVerb(kind Kind) string {
	if isBlackHole(kind) {
		return "black-hole"
	}
	return "reset"
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
