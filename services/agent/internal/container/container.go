package container

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ebb-scheduler/ebb/services/agent/internal/cgroup"
	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Container is one worker's.
type Container struct {
	Runtime Runtime
	// Name is unique on the machine. It is all that is needed to remove the container.
	Name  string
	Image work.Image
	User  syscall.Credential
	// GPUs are those that it can open, by UUID and in the order of the PCI bus. They include its peers'.
	GPUs []string
	// OwnGPUs are the positions in GPUs of those that it is to use.
	OwnGPUs []int
	// DeviceFiles are those of the GPUs, and the driver's control devices.
	DeviceFiles []string
	// PretendGPUs have no device to pass in.
	PretendGPUs bool
	// Scratch is a directory that the agent has made for the worker. It has the same path inside.
	Scratch string
	// Notices is another, which the worker can only read.
	Notices string
	// Staging, unless it is empty, is where the working directory is mounted for the runtime to take it from.
	Staging string
	// Hidden paths are covered if they lie in the working directory.
	Hidden       sandbox.Paths
	SharedMemory unit.Bytes
	// The container nests in the worker's Cgroup where it can, and is held to Limits either way.
	Cgroup cgroup.Group
	Limits cgroup.Limits
}

// A Task is what a container runs.
type Task struct {
	Command     []string
	WorkingDir  string // on the node; it has the same path inside
	Env         map[string]string
	Interactive bool // it has a terminal
}

// createArgs returns the arguments of the call that pulls the image if need be, and makes the
// container. That call reads the environment from its standard input.
func (c Container) createArgs(command []string, dir string) []string {
	args := []string{
		"create", "--name=" + c.Name, "--env-file=/dev/stdin",
		// As process 1, the command would be deaf to every signal for which it has no handler.
		"--init", "--entrypoint=", "--no-healthcheck",
		"--log-driver=none", // the supervisor keeps the output, within a limit
		"--network=host",
		"--cap-drop=ALL", "--security-opt=no-new-privileges",
		"--security-opt=label=disable", // or SELinux would want the user's files relabelled
		fmt.Sprintf("--user=%d:%d", c.User.Uid, c.User.Gid),
		"--workdir=" + dir,
	}
	args = append(args, bindArg(cmp.Or(c.Staging, dir), dir))
	if c.Scratch != dir {
		args = append(args, bindArg(c.Scratch, c.Scratch))
	}
	if c.Notices != "" {
		args = append(args, bindArg(c.Notices, c.Notices, "readonly"))
	}
	args = append(args, c.maskArgs(dir)...)
	for _, group := range c.User.Groups {
		args = append(args, fmt.Sprint("--group-add=", group))
	}
	switch devices := c.devices(); {
	case c.Runtime.Kind == Podman:
		args = append(args, "--cgroup-manager=cgroupfs", "--cgroups=no-conmon", "--http-proxy=false", "--systemd=false")
		for _, uuid := range devices {
			args = append(args, "--device=nvidia.com/gpu="+uuid)
		}
	case len(devices) > 0:
		args = append(args, "--gpus="+csvRecord("device="+strings.Join(devices, ",")))
		// NVIDIA's hook grants the devices without telling systemd, which takes them back when it reloads its units.
		for _, file := range c.DeviceFiles {
			args = append(args, "--device="+file)
		}
	}
	return slices.Concat(args, c.limitArgs(), []string{"--", string(c.Image)}, command)
}

func (c Container) devices() []string {
	if c.PretendGPUs {
		return nil
	}
	return c.GPUs
}

func bindArg(source, target string, options ...string) string {
	return "--mount=" + csvRecord(append([]string{"type=bind", "source=" + source, "target=" + target}, options...)...)
}

// csvRecord is how both clients read an option with several parts.
func csvRecord(fields ...string) string {
	var record bytes.Buffer
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // a buffer takes everything
	return strings.TrimSuffix(record.String(), "\n")
}

// maxLine is the longest that the clients read from a file of variables.
const maxLine = 64<<10 - 1

var variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_.-]*$`)

// envFile returns the container's variables as the clients read them, one to a line and unquoted.
func (c Container) envFile(env map[string]string, dir string) (string, error) {
	values := map[string]string{}
	maps.Copy(values, env)
	maps.Copy(values, c.gpuVariables())
	values["PWD"] = dir
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		line := name + "=" + values[name]
		switch {
		case !variableName().MatchString(name):
			return "", fmt.Errorf("%.40q cannot be the name of a variable in a container", name)
		case strings.ContainsAny(line, "\r\n") || len(line) > maxLine:
			return "", fmt.Errorf(
				"its variable %.40s has a line break or takes 64 KiB, which a container cannot be given", name)
		}
		file.WriteString(line + "\n")
	}
	return file.String(), nil
}

// gpuVariables override the job's and the image's. Most CUDA images set NVIDIA_VISIBLE_DEVICES=all,
// which NVIDIA's runtime, where it is the default, would obey.
func (c Container) gpuVariables() map[string]string {
	visible := "void"
	if devices := c.devices(); c.Runtime.Kind == Docker && len(devices) > 0 {
		visible = strings.Join(devices, ",")
	}
	// CUDA numbers the devices that it can see, so the node's indices mean nothing inside.
	indices := make([]string, len(c.OwnGPUs))
	for i, position := range c.OwnGPUs {
		indices[i] = strconv.Itoa(position)
	}
	return map[string]string{"NVIDIA_VISIBLE_DEVICES": visible, "CUDA_VISIBLE_DEVICES": strings.Join(indices, ",")}
}
