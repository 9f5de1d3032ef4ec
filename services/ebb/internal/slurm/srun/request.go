package srun

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm/stepv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

// requestOf works out what a step asks of its job. Like Slurm, it drops an option that contradicts the others, and warns.
func requestOf(o options, a *allocation.Allocation, warn func(string)) (*stepv1.StepRequest, error) {
	r := &stepv1.StepRequest{
		Overlap: o.has("overlap"), Overcommit: o.has("overcommit"),
		Exact: !o.has("whole") &&
			(o.has("exact") || o.has("exclusive") || o.has("cpus-per-task") || o.has("cpus-per-gpu")),
	}
	var errs [3]error
	r.Tasks, errs[0] = o.count("ntasks")
	r.TasksPerNode, errs[1] = o.count("ntasks-per-node")
	r.CpusPerTask, errs[2] = o.count("cpus-per-task")
	err := cmp.Or(errors.Join(errs[:]...), readGPUs(o, r), readDistribution(o, r), readNodes(o, a, r))
	if err == nil {
		err = countTasks(o, a, r, warn)
	}
	if err != nil {
		return nil, err
	}
	perGPU, err := o.count("cpus-per-gpu")
	if r.GetCpusPerTask() == 0 && perGPU > 0 {
		r.CpusPerTask = (perGPU*totalGPUs(a, r) + r.GetTasks() - 1) / r.GetTasks()
	}
	return r, err
}

func countTasks(o options, a *allocation.Allocation, r *stepv1.StepRequest, warn func(string)) error {
	perGPU, err := o.count("ntasks-per-gpu")
	switch {
	case err != nil:
		return err
	case r.GetTasks() > 0:
	case perGPU > 0:
		r.Tasks = max(1, perGPU*totalGPUs(a, r))
	case r.GetGpus() > 0 && r.GetGpusPerTask() > 0:
		r.Tasks = max(1, r.GetGpus()/r.GetGpusPerTask())
	default:
		r.Tasks = max(1, r.GetTasksPerNode()) * r.GetMaxNodes()
	}
	if r.GetTasks() < r.GetMinNodes() {
		warn(fmt.Sprintf("can't run %d processes on %d nodes, setting nnodes to %[1]d", r.GetTasks(), r.GetMinNodes()))
		r.MinNodes, r.MaxNodes = r.GetTasks(), r.GetTasks()
	}
	if r.GetTasksPerNode() > 0 && r.GetTasks() > r.GetTasksPerNode()*r.GetMaxNodes() {
		warn(fmt.Sprintf("can't honor --ntasks-per-node set to %d which doesn't match the requested tasks %d with the "+
			"number of requested nodes %d. Ignoring --ntasks-per-node.", r.GetTasksPerNode(), r.GetTasks(), r.GetMaxNodes()))
		r.TasksPerNode = 0
	}
	return nil
}

// totalGPUs returns how many the step will have, before its nodes are known.
func totalGPUs(a *allocation.Allocation, r *stepv1.StepRequest) (total uint32) {
	for _, n := range a.Nodes[:r.GetMaxNodes()] {
		total += cmp.Or(r.GetGpusPerNode(), uint32(n.GPUs))
	}
	return cmp.Or(r.GetGpus(), r.GetGpusPerTask()*r.GetTasks(), total)
}

func readNodes(o options, a *allocation.Allocation, r *stepv1.StepRequest) error {
	var errs [4]error
	var first uint32
	var filed []uint32
	r.Required, errs[0] = ranksOf(a, o.text("nodelist"), true)
	filed, errs[1] = ranksOf(a, pathOrNothing(o.text("nodefile")), true)
	r.Excluded, errs[2] = ranksOf(a, o.text("exclude"), false)
	first, errs[3] = o.count("relative")
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	r.Required = append(r.Required, filed...)
	usable := uint32(0)
	for rank := range uint32(len(a.Nodes)) {
		if rank < first {
			r.Excluded = append(r.Excluded, rank)
		} else if !slices.Contains(r.GetExcluded(), rank) {
			usable++
		}
	}
	least, most, _ := strings.Cut(cmp.Or(o.text("nodes"), fmt.Sprint(usable)), "-")
	minNodes, minErr := strconv.ParseUint(least, 10, 24)
	maxNodes, maxErr := strconv.ParseUint(cmp.Or(most, least), 10, 24)
	if errors.Join(minErr, maxErr) != nil || maxNodes < minNodes {
		return o.invalid("nodes", "a number such as 2, or a range such as 2-4")
	}
	r.MinNodes = max(1, uint32(minNodes), uint32(len(r.GetRequired())))
	r.MaxNodes = min(usable, max(r.GetMinNodes(), uint32(maxNodes)))
	if r.GetMinNodes() > usable {
		return fmt.Errorf("Only allocated %d nodes asked for %d", usable, r.GetMinNodes()) //nolint:staticcheck // Slurm's words
	}
	return nil
}

func pathOrNothing(file string) string {
	if file == "" || strings.Contains(file, "/") {
		return file
	}
	return "./" + file
}

// ranksOf returns those of the job's nodes in a list, or in a file if the list has a slash.
func ranksOf(a *allocation.Allocation, list string, mustHave bool) (ranks []uint32, _ error) {
	if strings.Contains(list, "/") {
		data, err := os.ReadFile(list)
		if err != nil {
			return nil, err
		}
		list = string(data)
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, fmt.Errorf("a list of nodes is %.60q, %w", list, err)
	}
	for _, name := range names {
		rank := slices.IndexFunc(a.Nodes, func(n allocation.Node) bool { return string(n.Name) == name })
		if rank < 0 && mustHave {
			return nil, fmt.Errorf("the node %.60s is not one of the job's", name)
		} else if rank >= 0 && !slices.Contains(ranks, uint32(rank)) {
			ranks = append(ranks, uint32(rank))
		}
	}
	return ranks, nil
}

// gpuCount matches a number of GPUs, with or without their type. The job has only one.
var gpuCount = lazy.Regexp(`^(?:[\w.-]+:)?\d{1,5}$`)

func readGPUs(o options, r *stepv1.StepRequest) error {
	var problems []error
	read := func(name, text string) *uint32 {
		if !gpuCount().MatchString(text) {
			problems = append(problems, o.invalid(name, "a number of GPUs, such as 2 or a100:2"))
		}
		n, _ := strconv.Atoi(text[strings.LastIndexByte(text, ':')+1:])
		return new(uint32(n))
	}
	if o.has("gpus") {
		r.Gpus = read("gpus", o.text("gpus"))
	}
	if o.has("gpus-per-node") {
		r.GpusPerNode = read("gpus-per-node", o.text("gpus-per-node"))
	}
	for item := range strings.SplitSeq(o.text("gres"), ",") { // what else the job has, its steps share
		switch kind, count, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:"), ":"); {
		case strings.EqualFold(kind, "none"):
			r.GpusPerNode = new(uint32(0))
		case kind == "gpu" && gpuCount().MatchString(count):
			r.GpusPerNode = read("gres", count)
		case kind == "gpu":
			r.GpusPerNode = read("gres", strings.TrimPrefix(count+":1", ":"))
		}
	}
	// What the command line says of GPUs replaces what the job said.
	if o.typed("gpus-per-task") || (o.has("gpus-per-task") && r.Gpus == nil && r.GpusPerNode == nil) {
		r.GpusPerTask = read("gpus-per-task", o.text("gpus-per-task"))
	}
	for item := range strings.FieldsFuncSeq(o.text("tres-per-task"), func(r rune) bool { return r == ',' }) {
		item = strings.ReplaceAll(item, "=", ":")
		if count, isGPU := strings.CutPrefix(item, "gres/gpu:"); isGPU {
			r.GpusPerTask = read("tres-per-task", count)
		} else if count, isCPU := strings.CutPrefix(item, "cpu:"); isCPU {
			r.CpusPerTask, r.Exact = *read("tres-per-task", count), true
		} else {
			return o.invalid("tres-per-task", "cpu=N or gres/gpu=N")
		}
	}
	return errors.Join(problems...)
}

// readDistribution reads how tasks are numbered across nodes. What follows that concerns sockets and cores.
func readDistribution(o options, r *stepv1.StepRequest) error {
	method, _, _ := strings.Cut(strings.ToLower(o.text("distribution")), ":")
	method, _, _ = strings.Cut(method, ",")
	size, isPlane := strings.CutPrefix(method, "plane=")
	plane, err := strconv.ParseUint(size, 10, 24)
	switch {
	case isPlane && err == nil && plane > 0:
		r.Plane = uint32(plane)
	case method == "cyclic":
		r.Plane = 1
	case !slices.Contains([]string{"", "*", "block", "pack", "nopack"}, method):
		return o.invalid("distribution", "block, cyclic or plane=N")
	}
	return nil
}
