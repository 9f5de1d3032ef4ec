package serve

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/certs"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

// defaultRevision is that of the config which placement gives a new cluster.
const defaultRevision = 1

// API are the flags that only ebb serve gateway has.
type API struct {
	Listen       string
	TLS          *certs.Keeper // nil for none
	Tokens       FirstTokens
	Config       []byte     // a new cluster's cluster.yaml, or nil
	Reserve      unit.Bytes // of the log's store
	SignOnSecret string
}

// startGateway keeps the part that writes the log until the calls that may need it have ended.
func (h *Host) startGateway(ctx context.Context, group *errgroup.Group, o API, start *health.Part) {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	h.Start(writing, group, bus.Gateway)
	h.DiskSpace = &diskspace.Gauge{Probe: diskspace.OfAccount(h.Conn, h.Replicas), Reserve: o.Reserve}
	front := h.APIGateway()
	front.Started, front.ReadyWithoutNodes = func() bool { return true }, true
	front.SignOnSecret = o.SignOnSecret
	if o.TLS != nil {
		front.TLS = o.TLS.Config(nil)
		group.Go(func() error {
			o.TLS.Watch(ctx)
			return nil
		})
	}
	group.Go(func() error {
		defer stopWriting()
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		if err := h.bootstrap(ctx, o); err != nil {
			return err
		}
		h.Health.Remove(start)
		h.Logger.Info("the gateway listens", "address", listener.Addr().String())
		return retryStartup(ctx, h.Logger, events.Transient, func() error { return front.Serve(ctx, listener) })
	})
}

// bootstrap undoes nothing that an admin has done since, however often a gateway restarts.
func (h *Host) bootstrap(ctx context.Context, o API) error {
	if err := h.GrantFirst(ctx, o.Tokens); err != nil {
		return err
	}
	if o.Config == nil {
		return nil
	}
	err := h.ApplyConfig(ctx, &ebbv1.ApplyConfigRequest{
		Document: string(o.Config), Reason: "ebb serve gateway --config", IfRevision: defaultRevision,
	})
	if status.Code(err) == codes.Aborted {
		h.Logger.Info("--config is only for a new cluster, and this one has its own; change that with ebb apply")
		return nil
	}
	return err
}
