package sbatch

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

const noDisk = "disk space is not reserved; $EBB_SCRATCH is a directory of the job's own on each node"

func count(into *uint32, text string) error {
	n, err := strconv.ParseUint(text, 10, 20)
	if err != nil || n == 0 {
		return errors.New("expected a whole number from 1 to 1048575")
	}
	*into = uint32(n)
	return nil
}

var nodesFormat = lazy.Regexp(`^(\d{1,6})(?:-(\d{1,6}))?$`)

func (r *reader) nodeRange(text string) error {
	match := nodesFormat().FindStringSubmatch(text)
	if match != nil {
		r.size.MinNodes, r.size.MaxNodes = uint32(max(1, digits(match[1]))), uint32(digits(cmp.Or(match[2], match[1])))
	}
	if match == nil || r.size.GetMinNodes() > r.size.GetMaxNodes() {
		return errors.New("expected a number from 1, such as 2, or a range such as 2-4")
	}
	return nil
}

func (r *reader) sockets(text string) error {
	r.socketsPerNode = uint32(digits(text))
	r.ignore(noTopology)
	return nil
}

func (r *reader) exclusive(from string) error {
	switch from {
	case "", "exclusive":
		r.size.Exclusive = true
	case "user", "mcs", "topo":
		r.note("--exclusive=%s is ignored: other users' jobs may share the node; --exclusive alone takes all of it", from)
	default:
		return SyntaxError{errors.New("expected no value, or user, mcs or topo")}
	}
	return nil
}

var gpuFormat = lazy.Regexp(`^(?:([\w.+-]+)[:=])?(\d{1,6})$`)

func (r *reader) typedGPUs(into *uint32, text string) error {
	match := gpuFormat().FindStringSubmatch(text)
	switch {
	case strings.Contains(text, ","):
		return unsupported("all of a job's GPUs are of one type")
	case match == nil:
		return errors.New("expected a number of GPUs, such as 4 or a100:4")
	}
	*into = uint32(digits(match[2]))
	if match[1] != "" && *into > 0 {
		r.Request.GpuModels = []string{match[1]}
	}
	return nil
}

var (
	resourceFormat = lazy.Regexp(`^(?:gres[/:])?([\w.-]+)(?:[:=](.*))?$`)
	// diskResource matches the names under which sites hand out a node's own disk.
	diskResource = lazy.Regexp(`scratch|tmp|nvme|ssd|disk`)
)

func (r *reader) gres(text string) error {
	if text == "" || strings.EqualFold(text, "none") {
		return nil
	}
	return r.resources(text, &r.size.GpusPerNode, nil)
}

func (r *reader) tresPerTask(text string) error {
	return r.resources(text, &r.job.GpusPerTask, &r.job.CpusPerTask)
}

// resources reads a list such as gpu:a100:2,lscratch:10. It may have CPUs unless there is no place for them.
func (r *reader) resources(text string, gpus, cpus *uint32) (err error) {
	hasGPUs := false
	for item := range strings.SplitSeq(text, ",") {
		match := resourceFormat().FindStringSubmatch(item)
		if match == nil {
			return errors.New("expected resources such as gpu:2 or gpu:a100:2")
		}
		switch name, amount := strings.ToLower(match[1]), match[2]; {
		case name == "gpu" && hasGPUs:
			err = unsupported("all of a job's GPUs are of one type")
		case name == "gpu":
			if !gpuFormat().MatchString(amount) { // the number is left out
				amount = strings.TrimPrefix(amount+":1", ":")
			}
			hasGPUs, err = true, r.typedGPUs(gpus, amount)
		case name == "cpu" && cpus != nil:
			err = count(cpus, amount)
			r.Request.Env["SLURM_CPUS_PER_TASK"] = amount
		case name == "mps" || name == "shard":
			*gpus = max(*gpus, 1)
			r.note("%s gets a whole GPU; for part of one, add the line #EBB --gpus 0.5", item)
		case amount == "0":
		case diskResource().MatchString(name):
			r.note("%s is ignored: %s", item, noDisk)
		case r.HasFlag("gpu-model") || r.HasFlag("node-label"): // sites choose GPUs by resources such as gpumem
			r.note("%s is ignored, since Ebb's own flags choose the nodes", item)
		default:
			err = unsupported(fmt.Sprintf("Ebb has no resource %.40q; remove it, or choose the nodes with a line "+
				"such as #EBB --gpu-model A100", name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var memoryFormat = lazy.Regexp(`^(\d{1,15})(?:([KMGT])B?)?$`)

// memory reads so much for each NODE, CPU or GPU.
func (r *reader) memory(into *int64, per, text string) error {
	match := memoryFormat().FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return SyntaxError{errors.New("expected whole megabytes, or a size such as 64G")}
	}
	n, shift := int64(digits(match[1])), 10*strings.Index(" KMGT", cmp.Or(match[2], "M"))
	if n > int64(unit.MaxBytes)>>shift {
		return fmt.Errorf("expected at most %s", unit.MaxBytes)
	}
	megabytes := (n<<shift + 1<<20 - 1) >> 20
	*into = megabytes << 20
	if n == 0 && per != "GPU" {
		r.size.AllMemory = true
	} else {
		r.Request.Env["SLURM_MEM_PER_"+per] = strconv.FormatInt(megabytes, 10)
	}
	return nil
}

// finishSize settles the options that mean something only together.
func (r *reader) finishSize() error {
	if r.useMinNodes {
		r.size.MaxNodes = r.size.GetMinNodes()
	}
	if r.gpusPerSocket == 0 {
		return nil
	}
	if r.socketsPerNode == 0 || r.socketsPerNode > 1024 {
		return errors.New("--gpus-per-socket needs --sockets-per-node, from 1 to 1024; or use --gpus-per-node")
	}
	r.size.GpusPerNode = r.gpusPerSocket * r.socketsPerNode
	return nil
}
