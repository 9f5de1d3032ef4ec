package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/agent/internal/container"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/imagename"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// FindRuntime returns the container runtime of a kind, or nil if the node is to have none. It logs which.
func FindRuntime(kind container.Kind, logger *slog.Logger) (*container.Runtime, error) {
	if kind == "" || kind == container.None {
		logger.Info("this node takes no jobs with an image, as --container-runtime says")
		return nil, nil
	}
	found, err := container.Find(context.Background(), kind)
	switch {
	case err != nil && kind == container.Auto:
		logger.Info("no container runtime was found, so this node takes no jobs with an image", "cause", err)
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("--container-runtime is %s, but %w", kind, err)
	}
	logger.Info("jobs with an image run through "+string(found.Kind), "version", found.Version)
	return &found, nil
}

// contain returns the container of a worker that has an image, and fits its login to that.
func (l *Launcher) contain(
	dir workerdir.Dir, order *ebbv1.WorkerOrder, login login, confined workerCgroup,
) (*container.Container, error) {
	if order.GetImage() == "" {
		return nil, nil
	}
	if l.Runtime == nil {
		return nil, errors.New("this node no longer has a container runtime")
	}
	image, err := imagename.Parse(order.GetImage())
	if err != nil {
		return nil, fmt.Errorf("its image is %.80q, %w", order.GetImage(), err)
	}
	c := &container.Container{
		Runtime: *l.Runtime,
		// Agents of several clusters may share a runtime.
		Name: "ebb-" + strings.ReplaceAll(filepath.Base(string(dir)), ".", "-") + "-" +
			strings.ToLower(rand.Text()[:8]),
		Image:        image,
		User:         credential(login.user),
		OwnGPUs:      confined.gpus.ordinals(),
		DeviceFiles:  l.Cgroups.gpus.withControls(confined.gpus.reachable),
		PretendGPUs:  l.PretendGPUs,
		Scratch:      login.scratch,
		Notices:      login.noticeFile().Dir(),
		SharedMemory: unit.Bytes(order.GetMemoryBytes()),
		Cgroup:       confined.group,
		Limits:       confined.limits,
	}
	c.Runtime.Dir, c.Staging = string(dir), c.Runtime.StagingFor(c.Name)
	for _, index := range confined.gpus.reachable {
		if index >= len(l.Node.Devices) {
			return nil, fmt.Errorf("the node has no GPU %d", index)
		}
		c.GPUs = append(c.GPUs, l.Node.Devices[index])
	}
	// These name what the node has, and the image has its own.
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "SHELL", "TMPDIR", "LANG", "LC_ALL"} {
		delete(login.env, name)
	}
	login.env["HOME"] = login.scratch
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
