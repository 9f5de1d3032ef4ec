package site

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/demandestimator"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/standin"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/truth"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/serve"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// A Server is a machine that runs one service of the control plane, as ebb serve does.
type Server struct {
	*virtual.Host
	Service bus.Service
	// API is nil unless it is a gateway that takes calls.
	API *gateway.Direct

	site   *Site
	health *health.Board
	stop   context.CancelFunc
	downs  int
}

// Leads reports whether its process believes that it leads.
func (s *Server) Leads() bool {
	return s.Process.Alive() && slices.ContainsFunc(s.health.Parts(), func(p *health.Part) bool {
		return p.State() == health.Leader
	})
}

// Crash kills the process, as SIGKILL does. It stays down until the returned function is called.
func (s *Server) Crash() (restart func()) {
	s.Process.Kill()
	s.API = nil
	return s.keepDown()
}

// Stop asks the process to stop, as SIGTERM does. It stays down until the returned function is called.
func (s *Server) Stop() (restart func()) {
	stop := s.stop
	s.Process.In(0, s.Process.Key.And("stop"), func() {
		stop()
		s.site.World.Wake()
	})
	return s.keepDown()
}

func (s *Server) keepDown() (restart func()) {
	s.downs++
	return func() {
		s.downs--
		if s.downs == 0 {
			s.start()
		}
	}
}

func (s *Server) start() {
	p, board := s.Start(), &health.Board{}
	ctx, stop := context.WithCancel(p.Context)
	s.API, s.health, s.stop = nil, board, stop
	p.Go(func() {
		err := s.run(ctx, p, board)
		p.In(time.Millisecond, p.Key.And("exit"), func() {
			if ctx.Err() == nil {
				s.site.Judge.Fail(truth.ServicesRun, 0, "%s has ended: %v", s.Name, err)
			}
			p.Kill()
			s.API = nil
		})
	})
}

func (s *Server) run(ctx context.Context, p *virtual.Process, board *health.Board) error {
	nats, logger := s.site.NATS.Client(p), s.site.Judge.Logger(p.Context, s.Name)
	snapshotPace, deliveryPace := snapshot.UsualPace, delivery.UsualPace
	snapshotPace.Stride, snapshotPace.LeastRest = s.site.SnapshotStride, snapshotPace.MostRest
	deliveryPace.Jitter = 0 // Watermill draws it from a source that has no seed
	w := serve.Writers{
		Log: nats, Bus: nats, Clock: p, TrustedTime: clock.NewSource(p), Health: board, Logger: logger,
		Leases:    lease.NewRegistry(nats.Leases(), p, fmt.Sprint(s.Name, "/", p.Key), s.site.LeaderLease),
		Snapshots: snapshot.NewStore(nats.Snapshots(), nats, p, snapshotPace, logger),
		Ledger:    s.site.Ledger.Client(p), Train: demandestimator.InLine,
		HTTP: s.site.Stripe.Client(p), DeliveryPace: deliveryPace,
		OpenSecrets: func(context.Context) (delivery.Secrets, error) { return nats.Secrets(), nil },
	}
	group, ctx := errgroup.WithContext(ctx)
	if err := w.KeepTime(ctx, group, nats.ServerTime); err != nil {
		return err
	}
	group.Go(func() error {
		w.Snapshots.Run(ctx)
		return nil
	})
	if s.Service != bus.Gateway {
		w.Start(ctx, group, s.Service)
		return group.Wait()
	}
	writing, stopWriting := context.WithCancel(p.Context)
	w.Start(writing, group, bus.Gateway)
	front := &gateway.Gateway{
		Snapshots: w.Snapshots, Logger: logger, RecentJobs: gateway.RecentJobs,
		Headroom: &diskspace.Gauge{Probe: s.site.NATS.FreeSpace, Reserve: standin.Reserve},
	}
	group.Go(func() error {
		defer stopWriting()
		return front.ServeDirect(ctx, nats, bus.Caller{Bus: nats, Clock: p}, func(api *gateway.Direct) {
			p.In(0, p.Key.And("ready"), func() { s.API = api })
		})
	})
	return group.Wait()
}
