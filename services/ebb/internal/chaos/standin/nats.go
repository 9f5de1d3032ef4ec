// Package standin provides fakes of NATS, ClickHouse and Stripe for the fault simulation. Each fake is a host in the
// virtual world, and processes reach it over the simulated network.
package standin

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/delivery"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/memory"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
)

// requestTimeout is that of the NATS client's JetStream requests.
const requestTimeout = 5 * time.Second

// A Step is a moment in a process's dealings with NATS at which a fault can strike.
type Step string

// The steps.
const (
	BeforeAppend Step = "before a commit is stored"
	AfterAppend  Step = "after a commit is stored, before it is acknowledged"
	BeforeReply  Step = "before it answers a command"
)

// NATS has the log, the bus, the leases and the buckets, on the memory adapter.
type NATS struct {
	*virtual.Host
	// Stored is told of each commit.
	Stored func(by *virtual.Process, entry events.Entry)
	// Trap is told of each step. If it reports true, the step fails.
	Trap func(*virtual.Process, Step) (fail bool)
	// Delivered is told of each command that reaches a process, and returns what is told of its answer.
	Delivered func(to *virtual.Process, command *busv1.Command) (answered func())
	Snapshots Snapshots

	world         *virtual.World
	log           port.Log
	commits       [][]byte
	followers     []func() // that wait for the next commit
	leases        port.Leases
	secrets       map[string][]byte
	subscriptions []*subscription
	freeSpace     atomic.Int64
}

// Space is the free disk space of a NATS that is in order, and Reserve is where gateways refuse new jobs.
const (
	Space   = 100 * unit.GiB
	Reserve = unit.GiB
)

// NewNATS returns a server with an empty log.
func NewNATS(w *virtual.World) *NATS {
	n := &NATS{
		Host: w.NewHost("nats", 0), world: w, log: memory.NewLog(), leases: memory.NewLeases(),
		secrets: map[string][]byte{},
	}
	n.SetFreeSpace(Space)
	return n
}

// SetFreeSpace fills or empties the disk. With no space, every write fails.
func (n *NATS) SetFreeSpace(space unit.Bytes) { n.freeSpace.Store(int64(space)) }

// FreeSpace is a diskspace.Probe.
func (n *NATS) FreeSpace(context.Context) (unit.Bytes, error) {
	return unit.Bytes(n.freeSpace.Load()), nil
}

var errDiskFull = errors.New("no space left on device")

func (n *NATS) writable() error {
	if n.freeSpace.Load() == 0 {
		return errDiskFull
	}
	return nil
}

// A Client is one process's connection. It implements port.Log and port.Bus.
type Client struct {
	nats    *NATS
	process *virtual.Process
}

// Client returns a process's connection.
func (n *NATS) Client(p *virtual.Process) Client { return Client{n, p} }

func ask[T any](ctx context.Context, c Client, key virtual.Key, answer func() (T, error)) (T, error) {
	return virtual.Call(ctx, c.process, virtual.Request[T]{
		To: c.nats.Host, Key: key, Timeout: requestTimeout, Serve: func(reply func(T, error)) { reply(answer()) },
	})
}

func (c Client) write(ctx context.Context, key virtual.Key, change func()) error {
	_, err := ask(ctx, c, key, func() (struct{}, error) {
		err := c.nats.writable()
		if err == nil {
			change()
		}
		return struct{}{}, err
	})
	return err
}

func keyOf(words ...string) (key virtual.Key) {
	for _, word := range words {
		key = key.And(word)
	}
	return key
}

// ServerTime returns the time by the server's clock.
func (c Client) ServerTime(ctx context.Context) (time.Time, error) {
	return ask(ctx, c, keyOf("time"), func() (time.Time, error) { return c.nats.Wall(), nil })
}

// Leases returns the store of leases.
func (c Client) Leases() port.Leases { return leases{c} }

type leases struct{ Client }

func (l leases) Get(ctx context.Context, name string) (port.LeaseRecord, error) {
	return ask(ctx, l.Client, keyOf("lease", name), func() (port.LeaseRecord, error) {
		return l.nats.leases.Get(context.Background(), name)
	})
}

func (l leases) Swap(ctx context.Context, name string, expected port.Revision, value []byte) (port.Revision, error) {
	return ask(ctx, l.Client, keyOf("swap", name).Plus(uint64(len(value))), func() (port.Revision, error) {
		if err := l.nats.writable(); err != nil {
			return 0, err
		}
		return l.nats.leases.Swap(context.Background(), name, expected, value)
	})
}

// Secrets returns the store of deliveries' secrets.
func (c Client) Secrets() delivery.Secrets { return secrets{c} }

type secrets struct{ Client }

func (s secrets) Get(ctx context.Context, key string) ([]byte, error) {
	return ask(ctx, s.Client, keyOf("secret", key), func() ([]byte, error) { return s.nats.secrets[key], nil })
}

func (s secrets) Put(ctx context.Context, key string, value []byte) error {
	return s.write(ctx, keyOf("put secret", key), func() { s.nats.secrets[key] = value })
}

func (s secrets) Erase(ctx context.Context, unwanted func(string) bool) error {
	return s.write(ctx, keyOf("erase"), func() {
		maps.DeleteFunc(s.nats.secrets, func(key string, _ []byte) bool { return unwanted(key) })
	})
}
