package launch

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/workerenv"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

// variables is a worker's environment, which begins with its login's.
func (l *Launcher) variables(
	dir workerdir.Dir, order *ebbv1.WorkerOrder, login login, confined workerCgroup,
) map[string]string {
	env := workerenv.Variables(login.env, order, l.Node.Node)
	maps.Copy(env, reportVariables(login.scratch, order.GetImage() != ""))
	if span := order.GetTraceparent(); span != "" {
		env[tracecontext.ParentVariable] = span
	}
	maps.Copy(env, map[string]string{
		"CUDA_VISIBLE_DEVICES":     l.visibleDevices(order, confined),
		"EBB_GPU_UUIDS":            l.uuidsOf(order.GetDevices()),
		"CUDA_DEVICE_ORDER":        "PCI_BUS_ID",
		workerenv.NoticeVariable:   string(login.noticeFile()),
		allocation.ScratchVariable: login.scratch,
		workerdir.MarkerVariable:   string(dir),
	})
	return env
}

// visibleDevices prefers indices, since some programs parse them. CUDA_DEVICE_ORDER makes them mean
// the inventory's devices, unless CUDA can see a sick GPU, which it may skip.
func (l *Launcher) visibleDevices(order *ebbv1.WorkerOrder, confined workerCgroup) string {
	if !l.IndicesHold() && !l.Cgroups.Enforced.Has(work.DeviceLimit) {
		return l.uuidsOf(order.GetDevices())
	}
	return strings.Join(codec.Each(confined.visible, strconv.Itoa), ",")
}

// uuidsOf lists some of the node's devices. An order from before its inventory changed may name others.
func (l *Launcher) uuidsOf(devices []uint32) string {
	var uuids []string
	for _, device := range codec.DecodeDevices(devices) {
		if device < len(l.Node.Devices) {
			uuids = append(uuids, l.Node.Devices[device])
		}
	}
	return strings.Join(uuids, ",")
}

// reportVariables tells a new worker how to report.
func reportVariables(scratch string, inContainer bool) map[string]string {
	prefix := filepath.Join(scratch, ".ebb-"+rand.Text())
	env := map[string]string{work.CheckpointVariable: prefix + ".checkpoint", work.WorkingVariable: prefix + ".working"}
	if inContainer {
		env[workerenv.ProgramVariable] = standInPath(scratch)
	} else if self, err := os.Executable(); err == nil {
		env[workerenv.ProgramVariable] = self
	}
	return env
}

func standInPath(scratch string) string { return filepath.Join(scratch, ".ebb") }
