// Package agent runs a node's workers. The agent receives the full set of workers that the node should have, and
// reports the set that it really has. Comparing the two sets is enough to recover from a lost message, a restart or a
// network partition.
//
// Package core makes the decisions, and this package carries them out on a real machine. A connection passes the
// gateway's assignments and the watchers' updates to the core's reconciler. It then carries out the reconciler's plans
// through internal/launch and the workers' directories.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/gpuwatch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/agent/internal/launch"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/health"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

// An Agent serves one node.
type Agent struct {
	Inventory work.Inventory

	root     workerdir.Root
	lock     *flock.Flock
	launcher *launch.Launcher
	gpus     *gpuwatch.Watch
	lease    *leaseFile
	disk     *diskCheck
	check    *healthCheck
	health   *health.Part
	logger   *slog.Logger
	stop     context.CancelFunc // ends the GPU watch and the restarts of the guard

	gpuSource *gpuSource
	// resurvey finds out again what the node has. No connection may be open meanwhile.
	resurvey func() error
	// endSurvey ends whatever the last survey of the hardware started.
	endSurvey context.CancelFunc
}

// Open takes the agent's directory for this process, and finds out what the node has.
func Open(o Options) (*Agent, error) {
	if err := o.Hooks.Check(); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	a := &Agent{
		root: workerdir.Root(dir), lock: flock.New(filepath.Join(dir, "lock")), health: o.Health, logger: o.Logger,
	}
	logins, err := launch.NewLogins(o.Users, a.root, a.logger)
	if err != nil {
		return nil, err
	}
	if locked, err := a.lock.TryLock(); !locked {
		return nil, errors.Join(fmt.Errorf("another agent is using %s", dir), err)
	}
	ctx, stop := context.WithCancel(context.Background())
	a.launcher, a.stop = &launch.Launcher{Logins: logins}, stop
	a.gpuSource, a.resurvey = newGPUSource(o, a.root), func() error { return a.surveyHardware(ctx, o) }
	if err := a.survey(ctx, o); err != nil {
		stop()
		a.gpuSource.driver.Release()
		return nil, errors.Join(err, a.lock.Close())
	}
	a.launcher.Node, a.launcher.Supervisors = a.Inventory, launch.NewSupervisors(a.launcher.Sandboxes.Method)
	a.lease = loadLeaseFile(a.root, a.logger)
	a.disk = &diskCheck{dataDir: dir, scratchDir: logins.ScratchDir, logger: a.logger}
	a.launcher.Hooks, a.check = o.Hooks.forWorkers(a.root), newHealthCheck(o.Hooks, a.Inventory.Node, a.root, a.logger)
	go keepGuard(ctx, a.root, a.logger)
	return a, nil
}

// TellJobs says how Slurm jobs reach the cluster. Call it before Run.
func (a *Agent) TellJobs(gateway allocation.Gateway) { a.launcher.Gateway = gateway }

// Close gives the directory up. Workers carry on under their supervisors.
func (a *Agent) Close() error {
	a.stop()
	a.gpuSource.driver.Release()
	a.launcher.Supervisors.Close()
	return a.lock.Close()
}

// survey finds out which node this is, what it has, and how it can confine workers.
func (a *Agent) survey(ctx context.Context, o Options) error {
	id, err := loadIdentity(a.root)
	a.Inventory.Node, a.Inventory.AgentID = cmp.Or(o.Name, id.Node), id.AgentID
	if err := errors.Join(err, a.surveyHardware(ctx, o), a.findRuntime(o.ContainerRuntime)); err != nil {
		return err
	}
	hidden := append([]string{string(a.root)}, o.HiddenPaths...)
	hasRealGPUs := len(a.Inventory.Devices) > 0 && !a.launcher.PretendGPUs
	a.launcher.Sandboxes, err = launch.NewSandboxes(hidden, a.launcher.Logins, hasRealGPUs, a.logger)
	return err
}

func (a *Agent) surveyHardware(ctx context.Context, o Options) error {
	if a.endSurvey != nil {
		a.endSurvey()
	}
	ctx, a.endSurvey = context.WithCancel(ctx)
	memory, err := hardware.Memory()
	if err != nil {
		return err
	}
	cpus := cmp.Or(unit.CPUs(o.FakeCPUs)*unit.CPU, hardware.CPUs())
	memory = cmp.Or(o.FakeMemory, memory)
	if a.Inventory.CPUs, a.Inventory.Memory, err = o.Reserve.leaves(cpus, memory); err != nil {
		return err
	}
	gpus, err := a.gpuSource.find(ctx, a.Inventory.Node)
	if err != nil {
		return err
	}
	a.Inventory.Pool, a.Inventory.Devices = gpus.Model, gpus.UUIDs
	if o.GPUModel != "" && len(gpus.UUIDs) > 0 {
		a.Inventory.Pool = o.GPUModel
	}
	a.launcher.PretendGPUs = gpus.Pretend
	a.Inventory.Traits = o.Traits
	a.Inventory.Ports = cmp.Or(o.Traits.Ports, DefaultPorts)
	if err := a.confine(ctx, o, gpus); err != nil {
		return err
	}
	a.Inventory.Islands = gpus.Islands
	a.gpus, err = a.gpuSource.watch(ctx, gpus)
	a.launcher.IndicesHold = func() bool { return !gpus.Partial && !a.gpus.AnyUnfit() }
	return err
}

// findRuntime labels the node if it can run containers.
func (a *Agent) findRuntime(kind ContainerRuntime) (err error) {
	if a.Inventory.Labels.Include(work.RunsContainers) {
		return refusal.Invalid.Errorf("--label has %s, which the agent sets itself when it has a container runtime",
			work.RunsContainers)
	}
	a.launcher.Runtime, err = launch.FindRuntime(kind, a.logger)
	if a.launcher.Runtime != nil {
		a.Inventory.Labels = a.Inventory.Labels.With(work.RunsContainers)
	}
	return err
}

// Run serves the node until the context ends, or the gateway refuses it for good.
// It calls heard whenever placement has answered a report.
func (a *Agent) Run(ctx context.Context, client ebbv1.AgentServiceClient, heard func()) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { a.check.run(ctx) })
	background.Go(func() { relay{client: client, node: a.Inventory.Node, root: a.root}.run(ctx) })

	startFailures.Add(observe.Only{}, 0)
	var trouble string
	var refused error
	accepted := sync.OnceFunc(func() { keepName(a.root, a.Inventory, a.logger) })
	clock.KeepRunning(ctx, func() {
		err := attend(ctx, a, client, func() {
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
		case errors.Is(err, errGPUsChanged):
			refused = a.resurvey()
			a.launcher.Node = a.Inventory
			if refused != nil {
				cancel()
			}
		case slices.Contains(finalRefusals, problem.Code()):
			refused = err
			cancel()
		case problem.Message() != trouble:
			trouble = problem.Message()
			a.logger.Warn("the agent is out of touch, and keeps trying; workers are frozen if the lease ends",
				"error", trouble)
		}
	})
	return refused
}

// finalRefusals are the gateway's answers that trying again cannot change.
var finalRefusals = []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.InvalidArgument}
