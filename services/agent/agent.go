// Package agent runs a node's workers. It is told the whole set that the node should have and
// reports what it really has, so a lost message, a restart or a partition heals by comparing the two.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"slices"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/gpuwatch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/agent/internal/supervisor"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

// SuperviseCommand is the argument with which this program must call Supervise.
const SuperviseCommand = "supervise"

// Supervise is the process that one worker runs under, or else the node's guard.
func Supervise() error {
	if root := os.Getenv(guardVariable); root != "" {
		return runGuard(root)
	}
	return supervisor.Run()
}

// EnterCommand is the argument with which this program must call Enter.
const EnterCommand = supervisor.EnterCommand

// Enter is the process that confines itself, and then becomes a worker's command.
func Enter() error { return supervisor.Enter() }

// AppendCommand is the argument with which this program must call Append.
const AppendCommand = supervisor.AppendCommand

// Append is the process that writes a worker's output file, as the job's user.
func Append(dir string) error { return supervisor.Append(workerdir.Dir(dir)) }

// ExecCommand is the argument with which this program must call Exec.
const ExecCommand = supervisor.ExecCommand

// Exec is the process that runs a client's command inside a worker.
func Exec(dir string) error { return supervisor.Exec(workerdir.Dir(dir)) }

// Options say which node an agent is.
type Options struct {
	Dir string
	// Name is kept in the directory once the cluster has accepted it. Left out, it is the one kept
	// there, or else the host's.
	Name work.NodeName
	// FakeGPUs, unless nil, are offered in place of the real ones.
	FakeGPUs *int
	// FakeGPUsIfNone are offered by a machine that has no real ones.
	FakeGPUsIfNone int
	// FakeNVLink is the size of the islands of pretend GPUs.
	FakeNVLink int
	// NVML is nil for the machine's own.
	NVML hardware.Library
	// DeviceDir has the GPUs' device nodes. Left out, it is /dev.
	DeviceDir string
	// Traits are those that its operator gives the node. Its islands are found out, and so is an
	// address that is left out.
	Traits work.Traits
	// Users is nil if every job runs as this process does, with a few of its variables.
	Users *Users
	// HiddenPaths are files and directories, besides Dir, that jobs must not reach although they run as the agent's
	// own Unix user. Jobs of other Unix users are kept out by file permissions alone.
	HiddenPaths []string
	Confinement Confinement
	Reserve     Reserve
	// ContainerRuntime, left out, is none.
	ContainerRuntime ContainerRuntime
	Health           *health.Part
	Logger           *slog.Logger
}

// An Agent serves one node.
type Agent struct {
	Inventory work.Inventory

	users      *Users
	accounts   *account.Directory // nil without users
	cells      cells
	sandboxes  sandboxes
	scratchDir string
	lease      *leaseFile
	disk       *diskCheck
	runtime    *container.Runtime // nil if the node runs no containers
	root       workerdir.Root
	lock       *flock.Flock
	health     *health.Part
	logger     *slog.Logger
	spare      spare
	stopGuard  func() // nil until the guard has started

	gpus           *gpuwatch.Watch
	gpusUnreadable bool
	stopWatching   func() // nil until the watch has started
}

// Open takes the agent's directory for this process, and finds out what the node has.
func Open(o Options) (*Agent, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	a := &Agent{root: workerdir.Root(dir), lock: flock.New(filepath.Join(dir, "lock")), health: o.Health, logger: o.Logger}
	if err := a.admit(o.Users); err != nil {
		return nil, err
	}
	if locked, err := a.lock.TryLock(); !locked {
		return nil, errors.Join(fmt.Errorf("another agent is using %s", dir), err)
	}
	if err := errors.Join(a.identify(o.Name), a.survey(o), a.findRuntime(o.ContainerRuntime)); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if err := a.hide(o.HiddenPaths); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	a.lease = loadLeaseFile(a.root, a.logger)
	a.disk = &diskCheck{dataDir: dir, scratchDir: a.scratchDir, logger: a.logger}
	a.spare.sandbox = a.sandboxes.method
	a.spare.replace()
	guarding, stopGuard := context.WithCancel(context.Background())
	a.stopGuard = stopGuard
	go a.keepGuard(guarding)
	return a, nil
}

// Close gives the directory up. Workers carry on under their supervisors.
func (a *Agent) Close() error {
	if a.stopWatching != nil {
		a.stopWatching()
	}
	if a.stopGuard != nil {
		a.stopGuard()
	}
	a.spare.close()
	return a.lock.Close()
}

func (a *Agent) survey(o Options) error {
	memory, err := hardware.Memory()
	if err != nil {
		return err
	}
	if a.Inventory.CPUs, a.Inventory.Memory, err = o.Reserve.leaves(hardware.CPUs(), memory); err != nil {
		return err
	}
	gpus, err := a.findGPUs(o)
	if err != nil {
		return err
	}
	a.Inventory.Pool, a.Inventory.Devices = gpus.Model, gpus.UUIDs
	a.Inventory.Traits = o.Traits
	a.Inventory.Ports = cmp.Or(o.Traits.Ports, DefaultPorts)
	a.cells = probe(o.Confinement, gpus, cmp.Or(o.DeviceDir, "/dev"), a.logger)
	a.Inventory.Enforced = a.cells.enforced
	a.Inventory.Islands = gpus.Islands
	if gpus.LinkTrouble != nil {
		a.logger.Warn("GPUs whose NVLink could not be queried count as not joined", "error", gpus.LinkTrouble)
	}
	return a.watchGPUs(gpus)
}

func (a *Agent) findGPUs(o Options) (hardware.GPUs, error) {
	if o.FakeGPUs != nil {
		return hardware.Fake(a.Inventory.Node, *o.FakeGPUs, o.FakeNVLink), nil
	}
	gpus, err := a.realGPUs(o.NVML)
	if len(gpus.UUIDs) > 0 || (err != nil && !errors.Is(err, hardware.ErrNoDriver)) {
		return gpus, err
	}
	offer := "its CPUs alone"
	if o.FakeGPUsIfNone > 0 {
		offer = fmt.Sprintf("%d pretend ones; --fake-gpus sets the number", o.FakeGPUsIfNone)
	}
	a.logger.Info("no GPU was found, so this node offers "+offer, "cause", err)
	return hardware.Fake(a.Inventory.Node, o.FakeGPUsIfNone, o.FakeNVLink), nil
}

// Run serves the node until the context ends, or the gateway refuses it for good.
// It calls heard whenever placement has answered a report.
func (a *Agent) Run(ctx context.Context, client ebbv1.AgentServiceClient, heard func()) error {
	ctx, cancel := context.WithCancel(ctx)
	var offers sync.WaitGroup
	defer offers.Wait()
	defer cancel()
	offers.Go(func() { a.takeOffers(ctx, client) })

	startFailures.Add(observe.Only{}, 0)
	var trouble string
	var refused error
	accepted := sync.OnceFunc(a.keepName)
	clock.KeepRunning(ctx, func() {
		err := a.attend(ctx, client, func() {
			accepted()
			a.health.Set(health.Serving)
			heard()
			if trouble != "" {
				trouble = ""
				a.logger.Info("the agent is in touch with the gateway again")
			}
		})
		a.health.Set(health.Cut)
		switch problem := status.Convert(err); {
		case ctx.Err() != nil:
		case slices.Contains(finalRefusals, problem.Code()):
			refused = err
			cancel()
		case problem.Message() != trouble:
			trouble = problem.Message()
			a.logger.Warn("the agent is out of touch, and keeps trying; workers are frozen if the lease ends", "error", trouble)
		}
	})
	return refused
}

// finalRefusals are the gateway's answers that trying again cannot change.
var finalRefusals = []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.InvalidArgument}
