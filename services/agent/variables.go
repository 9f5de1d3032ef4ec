package agent

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
)

// variables is a worker's environment: its login's and those for launchers, under the job's own,
// under what Ebb sets.
func (a *Agent) variables(dir workerdir.Dir, order *ebbv1.WorkerOrder, login login, cell cell) map[string]string {
	env := maps.Clone(login.env)
	maps.Copy(env, launcherVariables(order))
	maps.Copy(env, order.GetEnv())
	maps.Copy(env, reportVariables(login.scratch, order.GetImage() != ""))
	if span := order.GetTraceparent(); span != "" {
		env[observe.ParentVariable] = span
	}
	if array := order.GetArray(); array != nil {
		env["EBB_ARRAY_ID"], env["EBB_ARRAY_INDEX"] = fmt.Sprint(array.GetId()), fmt.Sprint(array.GetIndex())
	}
	maps.Copy(env, map[string]string{
		"CUDA_VISIBLE_DEVICES":   a.visibleDevices(order, cell),
		"EBB_GPU_UUIDS":          a.uuidsOf(order.GetDevices()),
		"CUDA_DEVICE_ORDER":      "PCI_BUS_ID",
		"EBB_JOB_ID":             fmt.Sprint(order.GetAttempt().GetJob()),
		"EBB_ATTEMPT":            fmt.Sprint(order.GetAttempt().GetNumber()),
		"EBB_RESTART_COUNT":      fmt.Sprint(max(1, order.GetAttempt().GetNumber()) - 1),
		"EBB_RANK":               fmt.Sprint(order.GetWorker()),
		"EBB_WORKERS":            fmt.Sprint(order.GetWorkers()),
		"EBB_ADDRESSES":          addresses(order.GetGang()),
		"EBB_NOTICE_FILE":        string(login.noticeFile()),
		"EBB_NODE":               string(a.Inventory.Node),
		"EBB_SCRATCH":            login.scratch,
		workerdir.MarkerVariable: string(dir),
	})
	a.addSlurmVariables(env, order)
	return env
}

// visibleDevices prefers indices, since some programs parse them. CUDA_DEVICE_ORDER makes them mean
// the inventory's devices, unless CUDA can see a sick GPU, which it may skip.
func (a *Agent) visibleDevices(order *ebbv1.WorkerOrder, cell cell) string {
	if !a.indicesHold() && !a.cells.enforced.Has(work.DeviceLimit) {
		return a.uuidsOf(order.GetDevices())
	}
	return strings.Join(codec.Each(cell.visible, strconv.Itoa), ",")
}
