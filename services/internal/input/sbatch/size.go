package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A size is a job's in Slurm's terms. What is 0 was left out.
type size struct {
	minNodes, nodes                    int
	tasks, tasksPerNode                int
	gpus, gpusPerNode, gpusPerTask     int
	cpusPerTask, cpusPerGPU            int
	memory, memoryPerCPU, memoryPerGPU float64 // in bytes
}

// fill makes each node a worker, which holds all of that node's tasks.
func (s size) fill(r *ebbv1.SubmitJobRequest) error {
	nodes := s.nodes
	if nodes == 0 && s.tasksPerNode > 0 {
		nodes = divideUp(s.tasks, s.tasksPerNode)
	}
	if nodes == 0 && s.gpusPerNode > 0 {
		nodes = divideUp(s.gpus, s.gpusPerNode)
	}
	// A total alone is left for the cluster to split, unless something is counted from a worker's part.
	splittable := nodes == 0 && s.gpus > 0 && max(s.tasks, s.tasksPerNode) <= 1 && s.gpusPerTask == 0 &&
		s.cpusPerGPU == 0 && s.memoryPerGPU == 0
	nodes = max(1, nodes)
	tasks := cmp.Or(s.tasksPerNode, divideUp(s.tasks, nodes),
		divideUp(s.gpus/nodes, cmp.Or(s.gpusPerTask, math.MaxInt32)), 1)
	gpus := cmp.Or(s.gpusPerNode, s.gpusPerTask*tasks, s.gpus/nodes)
	cpus := cmp.Or(s.cpusPerTask*tasks, s.cpusPerGPU*gpus)
	if cpus == 0 && (gpus == 0 || s.memoryPerCPU > 0) {
		cpus = tasks
	}
	memory := s.memory + s.memoryPerCPU*float64(cpus) + s.memoryPerGPU*float64(gpus)
	switch {
	case s.gpus > 0 && (gpus*nodes != s.gpus || s.minNodes < s.nodes):
		return fmt.Errorf("--gpus=%d does not give each node the same number; use --gpus-per-node alone", s.gpus)
	case s.cpusPerTask > 0 && s.cpusPerGPU > 0:
		return errors.New("--cpus-per-task and --cpus-per-gpu exclude each other")
	case s.memory > 0 && s.memoryPerCPU+s.memoryPerGPU > 0, s.memoryPerCPU > 0 && s.memoryPerGPU > 0:
		return errors.New("--mem, --mem-per-cpu and --mem-per-gpu exclude each other")
	case gpus == 0 && (s.cpusPerGPU > 0 || s.memoryPerGPU > 0):
		return errors.New("--cpus-per-gpu and --mem-per-gpu need a line that asks for GPUs")
	case memory >= math.MaxInt64:
		return errors.New("it asks for more memory than any node has")
	case splittable:
		r.Gpus = new(float64(gpus))
	default:
		r.GpusPerWorker = new(float64(gpus))
	}
	if nodes > 1 || s.nodes > 0 {
		r.Workers = new(uint32(nodes))
	}
	if s.minNodes < s.nodes {
		r.MinWorkers = new(uint32(s.minNodes))
	}
	if cpus > 0 {
		r.Cpus = new(float64(cpus))
	}
	if memory > 0 {
		r.MemoryBytes = new(int64(memory))
	}
	return nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func count(into *int, text string) error {
	n, err := strconv.ParseUint(text, 10, 16)
	*into = int(n)
	if err != nil || n == 0 {
		return errors.New("expected a whole number from 1 to 65535")
	}
	return nil
}

func (r *reader) nodeRange(text string) error {
	least, most, isRange := strings.Cut(text, "-")
	if !isRange {
		most = least
	}
	if count(&r.minNodes, least) != nil || count(&r.nodes, most) != nil || r.minNodes > r.nodes {
		return errors.New("expected a number such as 2, or a range such as 2-4")
	}
	return nil
}

var gpuFormat = regexp.MustCompile(`^(?:([\w.-]+):)?(\d{1,5})$`)

func (r *reader) typedGPUs(into *int, text string) error {
	match := gpuFormat.FindStringSubmatch(text)
	if match == nil {
		return errors.New("expected a number of GPUs of one type, such as 4 or a100:4")
	}
	*into = digits(match[2])
	if match[1] != "" {
		r.Request.GpuModels = []string{strings.ToUpper(match[1])}
	}
	return nil
}

func (r *reader) gres(text string) error {
	if strings.EqualFold(text, "none") {
		r.gpusPerNode = 0
		return nil
	}
	name, rest, _ := strings.Cut(strings.TrimPrefix(text, "gres/"), ":")
	if name != "gpu" || strings.Contains(rest, ",") {
		return errors.New(
			"cannot be honoured: Ebb has GPUs of one type for a job, and no other resource; for part of a GPU use --gpus 0.5")
	}
	if !gpuFormat.MatchString(rest) { // the number is left out
		rest = strings.TrimPrefix(rest+":1", ":")
	}
	return r.typedGPUs(&r.gpusPerNode, rest)
}

var memoryFormat = regexp.MustCompile(`^(\d{1,12})(?:([KMGT])B?)?$`)

func (r *reader) megabytes(into *float64, text string) error {
	match := memoryFormat.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return errors.New("expected whole megabytes, or a size such as 64G")
	}
	*into = math.Ldexp(float64(digits(match[1])), 10*strings.Index(" KMGT", cmp.Or(match[2], "M")))
	if *into == 0 {
		r.ignore("0 gets the GPUs' share of a node's memory, not all of it; use --memory")
	}
	return nil
}
