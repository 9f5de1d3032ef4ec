package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A ContainerRuntime is an operator's choice of what runs jobs with an image.
type ContainerRuntime = container.Kind

// AnyContainerRuntime is whichever works, or else none.
const AnyContainerRuntime = container.Auto

// ParseContainerRuntime returns the choice of a name.
func ParseContainerRuntime(text string) (ContainerRuntime, error) { return container.ParseKind(text) }

// findRuntime labels the node if it can run containers, and says so either way.
func (a *Agent) findRuntime(kind ContainerRuntime) error {
	if a.Inventory.Labels.Include(work.RunsContainers) {
		return refusal.Invalid.Errorf("--label has %s, which the agent sets itself when it has a container runtime", work.RunsContainers)
	}
	if kind == "" || kind == container.None {
		a.logger.Info("this node takes no jobs with an image, as --container-runtime says")
		return nil
	}
	found, err := container.Find(context.Background(), kind)
	switch {
	case err != nil && kind == container.Auto:
		a.logger.Info("no container runtime was found, so this node takes no jobs with an image", "cause", err)
		return nil
	case err != nil:
		return fmt.Errorf("--container-runtime is %s, but %w", kind, err)
	}
	a.runtime, a.Inventory.Labels = &found, a.Inventory.Labels.With(work.RunsContainers)
	a.logger.Info("jobs with an image run through "+string(found.Kind), "version", found.Version)
	return nil
}

// contain returns the container of a worker that has an image, and fits its login to that.
func (a *Agent) contain(dir workerdir.Dir, order *ebbv1.WorkerOrder, l login, cell cell) (*container.Container, error) {
	if order.GetImage() == "" {
		return nil, nil
	}
	if a.runtime == nil {
		return nil, errors.New("this node no longer has a container runtime")
	}
	image, err := work.ParseImage(order.GetImage())
	if err != nil {
		return nil, fmt.Errorf("its image is %.80q, %w", order.GetImage(), err)
	}
	c := &container.Container{
		Runtime: *a.runtime,
		// Agents of several clusters may share a runtime.
		Name:         "ebb-" + strings.ReplaceAll(filepath.Base(string(dir)), ".", "-") + "-" + strings.ToLower(rand.Text()[:8]),
		Image:        image,
		User:         credential(l.user),
		PretendGPUs:  a.Inventory.Pool == hardware.FakeModel,
		Scratch:      l.scratch,
		Notices:      l.noticeFile().Dir(),
		SharedMemory: unit.Bytes(order.GetMemoryBytes()),
		Cgroup:       cell.group,
		Limits:       cell.limits,
	}
	c.Runtime.Dir, c.Staging = string(dir), c.Runtime.StagingFor(c.Name)
	for _, index := range codec.DecodeDevices(order.GetDevices()) {
		if index >= len(a.Inventory.Devices) {
			return nil, fmt.Errorf("the node has no GPU %d", index)
		}
		c.GPUs = append(c.GPUs, a.Inventory.Devices[index])
	}
	// These name what the node has, and the image has its own.
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "SHELL", "TMPDIR", "LANG", "LC_ALL"} {
		delete(l.env, name)
	}
	l.env["HOME"] = l.scratch
	return c, nil
}

func credential(user *account.Account) syscall.Credential {
	if user == nil {
		groups, _ := os.Getgroups() // without them it has fewer rights, not more
		user = &account.Account{UID: os.Getuid(), GID: os.Getgid(), Groups: groups}
	}
	groups := codec.Each(user.Groups, func(id int) uint32 { return uint32(id) })
	return syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: groups}
}
