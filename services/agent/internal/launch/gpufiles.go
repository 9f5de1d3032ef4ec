package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/cgroup"
	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

// gpuAccess is the GPUs that a worker can open, by their indices on the node.
type gpuAccess struct {
	own []int
	// reachable also has those of its gang's other workers here, which NCCL expects to reach. It is sorted.
	reachable []int
}

// accessOf finds a worker's peers among the node's orders, which has them all since a gang starts as one.
func accessOf(order *ebbv1.WorkerOrder, all []*ebbv1.WorkerOrder) gpuAccess {
	own, attempt := codec.DecodeDevices(order.GetDevices()), codec.DecodeAttemptID(order.GetAttempt())
	reachable := slices.Clone(own)
	for _, other := range all {
		if codec.DecodeAttemptID(other.GetAttempt()) == attempt {
			reachable = append(reachable, codec.DecodeDevices(other.GetDevices())...)
		}
	}
	slices.Sort(reachable)
	return gpuAccess{own: own, reachable: slices.Compact(reachable)}
}

// ordinals returns the numbers that CUDA gives the worker's own GPUs, if it can open only the reachable ones.
func (a gpuAccess) ordinals() []int {
	return codec.Each(a.own, func(index int) int { return slices.Index(a.reachable, index) })
}

// gpuFiles finds the device files of a node's GPUs.
type gpuFiles struct {
	dir    string
	minors []int // by index
}

// of returns the files of some GPUs. A GPU that has vanished has none, and neither has a pretend one.
func (g gpuFiles) of(indices []int) (files []string) {
	for index, minor := range g.minors {
		if minor != hardware.NoMinor && slices.Contains(indices, index) {
			files = append(files, g.file(minor))
		}
	}
	return files
}

func (g gpuFiles) file(minor int) string { return filepath.Join(g.dir, fmt.Sprint("nvidia", minor)) }

// offered returns the files of the node's GPUs.
func (g gpuFiles) offered() (files []string) {
	for _, minor := range g.minors {
		if minor != hardware.NoMinor {
			files = append(files, g.file(minor))
		}
	}
	return files
}

// all returns the files of the machine's GPUs, whether or not the node offers them.
func (g gpuFiles) all() []string {
	files, _ := filepath.Glob(filepath.Join(g.dir, "nvidia[0-9]*")) // the pattern is well formed
	return files
}

// allBut returns every GPU of the machine but some.
func (g gpuFiles) allBut(indices []int) ([]cgroup.Device, error) {
	for _, index := range indices {
		if index >= len(g.minors) {
			return nil, fmt.Errorf("the node has no GPU %d", index)
		}
	}
	kept := g.of(indices)
	return devices(slices.DeleteFunc(g.all(), func(file string) bool { return slices.Contains(kept, file) }))
}

// withControls returns every file that CUDA needs to use some GPUs, of those that exist.
//
// A container gets these files through --device, in addition to --gpus. With Docker's systemd cgroup driver, systemctl
// daemon-reload takes away any device that only --gpus granted. systemd finds the devices through /dev/char.
func (g gpuFiles) withControls(indices []int) []string {
	files := g.of(indices)
	if len(files) == 0 {
		return nil
	}
	for _, name := range []string{"nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset"} {
		files = append(files, filepath.Join(g.dir, name))
	}
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
}

func devices(nodes []string) (found []cgroup.Device, err error) {
	for _, node := range nodes {
		var stat unix.Stat_t
		if err := unix.Stat(node, &stat); err != nil {
			return nil, fmt.Errorf("look at %s: %w", node, err)
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			return nil, errors.New(node + " is not a character device")
		}
		number := uint64(stat.Rdev) //nolint:unconvert // it is narrower on macOS
		found = append(found, cgroup.Device{Major: unix.Major(number), Minor: unix.Minor(number)})
	}
	return found, nil
}
