// Package launch starts the supervisor for a worker that is assigned to this node. It determines the worker's Unix
// user, resource limits, sandbox or container, and environment.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/agent/wire"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/workerenv"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Launcher starts the workers of one node.
type Launcher struct {
	Node        work.Inventory
	PretendGPUs bool
	Logins      *Logins
	Cgroups     Cgroups
	CPUSets     *CPUSets
	Sandboxes   Sandboxes
	Runtime     *container.Runtime // nil if the node runs no containers
	Supervisors *Supervisors
	Gateway     allocation.Gateway // for Slurm jobs to call
	Hooks       workerdir.Hooks    // without a worker's variables
	// IndicesHold reports whether CUDA numbers the GPUs as the inventory does. It may skip a GPU that is faulty.
	IndicesHold func() bool
}

// Launch writes a worker's files, and has a supervisor carry out its order. Once that has worked, a full disk can
// keep neither a lease nor a stop from the worker, nor its exit from the agent. Its peers are among all the orders.
func (l *Launcher) Launch(
	dir workerdir.Dir, order *ebbv1.WorkerOrder, all []*ebbv1.WorkerOrder, control core.Control,
) error {
	lock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	prepared, err := l.prepare(dir, order, accessOf(order, all))
	if err != nil {
		return err
	}
	if err := cmp.Or(
		dir.Order().Store(prepared),
		dir.Control().Store(control),
		reserveHookState(dir, prepared.Hooks),
		dir.Status().Store(core.Status{}),
	); err != nil {
		return err
	}
	if err := l.Supervisors.supervise(dir, lock, prepared.Container != nil); err != nil {
		return fmt.Errorf("start its supervisor: %w", err)
	}
	l.CPUSets.add(dir, prepared)
	return nil
}

// prepare settles whom a worker runs as, within what limits and with what environment.
func (l *Launcher) prepare(dir workerdir.Dir, order *ebbv1.WorkerOrder, gpus gpuAccess) (workerdir.Order, error) {
	if order.GetObstacle() != "" {
		return workerdir.Order{}, errors.New(order.GetObstacle())
	}
	if err := checkPort(order); err != nil {
		return workerdir.Order{}, err
	}
	box, err := l.Sandboxes.forUser(order.GetUser())
	if err != nil {
		return workerdir.Order{}, err
	}
	login, err := l.Logins.login(dir, order.GetUser(), order.GetUnixUser())
	if err != nil {
		return workerdir.Order{}, err
	}
	if err := login.noticeFile().Prepare(); err != nil {
		return workerdir.Order{}, err
	}
	cpus, memory := unit.CPUs(order.GetCpuMillis()), unit.Bytes(order.GetMemoryBytes())
	confined, err := l.Cgroups.plan(dir, cpus, memory, gpus)
	if err != nil {
		return workerdir.Order{}, err
	}
	confined.pin(l.CPUSets, cpus)
	inside, err := l.contain(dir, order, login, confined)
	if err != nil {
		return workerdir.Order{}, err
	}
	home := login.env["HOME"]
	if inside != nil {
		home, inside.Hidden = "", box.Hidden // a container is given no directory that its job has not asked for
		if err := writeFile(standInPath(login.scratch), []byte(workerenv.ReportScript), login.user); err != nil {
			return workerdir.Order{}, fmt.Errorf("write its EBB_BIN: %w", err)
		}
	}
	command, err := commandOf(order, login)
	if err != nil {
		return workerdir.Order{}, err
	}
	prepared := workerdir.Order{
		Version:    workerdir.Version,
		Command:    command,
		Env:        l.variables(dir, order, login, confined),
		WorkingDir: order.GetWorkingDir(),
		Home:       home,
		ResultsDir: workerdir.ResultsBeside(login.scratch),
		OutputFile: l.outputFile(order),
		User:       login.user,
		Sandbox:    box,
		Cgroup:     confined.group,
		Limits:     confined.limits,
		OwnsCPUs:   confined.ownsCPUs,
		Container:  inside,
		Terminal:   codec.DecodeTerminalSize(order.GetTerminal()),
		Signal:     work.Signal(order.GetSignal()),
		Notice:     order.GetNotice().AsDuration(),
		NoticeFile: login.noticeFile(),
		Leased:     order.GetRequeue(),
		Hooks:      l.hooksFor(order, login),
	}
	if order.GetWorkspace() {
		prepared.ScreenFile = work.WorkspaceDir(fmt.Sprint(order.GetAttempt().GetJob())) + "/screen"
		prepared.HasGPUs = len(order.GetDevices()) > 0
	}
	err = l.addSlurm(&prepared, order, login)
	return prepared, err
}

func (l *Launcher) outputFile(order *ebbv1.WorkerOrder) string {
	values := work.OutputValues{
		WorkerID: wire.WorkerID(order),
		Array:    work.JobID(cmp.Or(order.GetArray().GetId(), order.GetAttempt().GetJob())),
		Index:    int(order.GetArray().GetIndex()),
		Name:     jobName(order),
		User:     cmp.Or(order.GetUnixUser(), order.GetUser()),
		Node:     l.Node.Node,
	}
	return work.OutputPattern(order.GetOutput()).Path(values)
}

func jobName(order *ebbv1.WorkerOrder) string {
	if command := order.GetCommand(); order.GetOutputName() == "" && len(command) > 0 {
		return path.Base(command[0])
	}
	return order.GetOutputName()
}

var errNoPort = errors.New(
	"the node of its first worker has no port free for its gang to meet at; give that agent more with --ports")

// checkPort refuses to launch workers that would wait for each other in vain.
func checkPort(order *ebbv1.WorkerOrder) error {
	if order.GetWorkers() > 1 && !workerenv.HasPort(order) {
		return errNoPort
	}
	return nil
}
