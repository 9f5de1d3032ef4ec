// Package kube is the bridge between Ebb and one Kubernetes cluster.
//
// The bridge acts as the agent for every node that is labelled for Ebb, and submits every workload that is labelled for
// Ebb. It is not a second Kubernetes scheduler: it pins each pod to the node that Ebb has chosen, and kube-scheduler
// binds the pod there. All of the bridge's state comes from Ebb's orders or the cluster's objects, so a new leader
// needs nothing from the previous one.
package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/lease"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
	"github.com/ebb-scheduler/ebb/services/kube/internal/kubeapi"
	"github.com/ebb-scheduler/ebb/services/kube/internal/namespaces"
	"github.com/ebb-scheduler/ebb/services/kube/internal/webhook"
)

// Options are the flags of ebb kube.
type Options struct {
	Kubeconfig string
	// Namespace has the bridge's lease, the operator's pod templates, and the pods that the bridge makes.
	Namespace string
	// Name is empty for that of the bridge's token, or else the default.
	Name                               work.Bridge
	NodePrefix, RackLabel, DomainLabel string
	StartTimeout                       time.Duration
	PriorityClass                      string
	PlaceholderClass, PlaceholderImage string
	// WebhookAddress is empty for no webhook.
	WebhookAddress string
	WebhookTLS     *tls.Config
	Lease          time.Duration

	Health *health.Part
	Logger *slog.Logger
}

// A bridge is what outlasts a term of leadership.
type bridge struct {
	Options
	ebb     ebbv1.BridgeServiceClient
	agents  ebbv1.AgentServiceClient
	api     *kubeapi.Client
	cluster types.UID
	budgets *namespaces.Budgets
	// named is whether Name is final.
	named atomic.Bool
}

// Run runs a bridge until the context ends, or until it finds that it has been set up wrongly.
func Run(ctx context.Context, conn grpc.ClientConnInterface, o Options) (err error) {
	klog.SetSlogLogger(o.Logger)
	b := &bridge{Options: o, ebb: ebbv1.NewBridgeServiceClient(conn), agents: ebbv1.NewAgentServiceClient(conn)}
	if b.api, err = kubeapi.Connect(o.Kubeconfig); err != nil {
		return refusal.Invalid.Errorf("%v", err)
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := b.findCluster(running); err != nil {
			return err
		}
		b.budgets = namespaces.Start(running, b.api)
		if o.WebhookAddress != "" {
			listener, err := new(net.ListenConfig).Listen(running, "tcp", o.WebhookAddress)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --webhook-listen", err)
			}
			group.Go(func() error { return b.serveWebhook(running, listener) })
		}
		b.Health.Set(health.Standby) // so that workloads can be created while Ebb is down
		if err := b.findName(running, ebbv1.NewEbbServiceClient(conn)); err != nil {
			return err
		}
		b.named.Store(true)
		return b.campaign(running)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// waitFor repeats a call until it gets an answer, and says once why it has none.
func (b *bridge) waitFor(ctx context.Context, what string, answered func(error) bool, call func() error) error {
	var once sync.Once
	return retry.While(ctx, func(err error) bool {
		if answered(err) {
			return false
		}
		once.Do(func() { b.Logger.Warn("the bridge waits for "+what, "error", err) })
		return true
	}, call)
}

func denied(err error) bool {
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
}

func (b *bridge) findName(ctx context.Context, ebb ebbv1.EbbServiceClient) error {
	if b.Name != "" {
		return nil
	}
	return b.waitFor(ctx, "Ebb", denied, func() error {
		identity, err := ebb.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
		b.Name = cmp.Or(work.Bridge(identity.GetToken().GetBridge()), work.DefaultBridge)
		return err
	})
}

func (b *bridge) finalName() work.Bridge {
	if !b.named.Load() {
		return ""
	}
	return b.Name
}

// findCluster takes the UID of the namespace kube-system for the cluster's, since a cluster has none of its own.
func (b *bridge) findCluster(ctx context.Context) error {
	return b.waitFor(ctx, "Kubernetes", apierrors.IsUnauthorized, func() error {
		var own, system corev1.Namespace
		err := cmp.Or(
			b.api.Get(ctx, kubeapi.Namespaces, kubeapi.Ref{Name: b.Namespace}, &own),
			b.api.Get(ctx, kubeapi.Namespaces, kubeapi.Ref{Name: metav1.NamespaceSystem}, &system))
		b.cluster = system.UID
		return err
	})
}

func (b *bridge) serveWebhook(ctx context.Context, listener net.Listener) error {
	const timeout = 30 * time.Second
	server := &http.Server{
		Handler: &webhook.Webhook{
			Bridge: b.finalName, Ebb: b.ebb, API: b.api, Budgets: b.budgets, PriorityClass: b.PriorityClass,
		},
		TLSConfig: b.WebhookTLS, ReadTimeout: timeout, WriteTimeout: timeout,
		ErrorLog: slog.NewLogLogger(b.Logger.Handler(), slog.LevelDebug),
	}
	served := make(chan error, 1)
	go func() { served <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return server.Shutdown(grace)
}

// campaign leads whenever this process has the lease.
func (b *bridge) campaign(ctx context.Context) error {
	var failing atomic.Bool
	store := kubeapi.Leases{Client: b.api, Namespace: b.Namespace, Failed: func(err error) {
		if was := failing.Swap(err != nil); err != nil && !was && ctx.Err() == nil {
			b.Logger.Warn("the bridge cannot use its Lease", "error", err)
		}
	}}
	leases := lease.NewRegistry(store, clock.System, lease.ProcessName(), b.Lease)
	for {
		b.Health.Set(health.Standby)
		held, err := leases.Acquire(ctx, "ebb-"+string(b.Name))
		if err != nil {
			return err
		}
		err = b.lead(ctx, held)
		held.Release()
		if !errors.Is(err, lease.ErrLost) {
			return err
		}
		b.Logger.Warn("another bridge has taken over")
	}
}
