package sbatch

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
)

// A Treatment is what becomes of an option.
type Treatment string

// The treatments. An option that is honoured may still have a value that is not.
const (
	Honoured Treatment = "honoured"
	Ignored  Treatment = "ignored" // the job still does what its user meant
	Refused  Treatment = "refused" // it might not
)

type option struct {
	getopt.Option
	treatment Treatment
	read      func(r *reader, value string) error
}

// Why options are not honoured, where several share a reason.
const (
	noTopology = "Ebb counts a node's CPUs, and does not choose among its sockets, cores or threads"
	noSuch     = "Ebb has nothing like it"
	noMounts   = "a container has only the working directory mounted, and runs the job as its user"
)

var jobOptions = slices.Concat(
	text("account|A=", func(r *reader) *string { return &r.job.Account }),
	text("partition|p=", func(r *reader) *string { return &r.job.Partition }),
	text("qos|q=", func(r *reader) *string { return &r.job.Qos }),
	text("constraint|C=", func(r *reader) *string { return &r.job.Features }),
	text("comment=", func(r *reader) *string { return &r.job.Comment }),
	text("job-name|J=", func(r *reader) *string { return &r.Request.Name }),
	text("reservation=", func(r *reader) *string { return &r.Request.Reservation }),
	text("chdir|D= workdir=", func(r *reader) *string { return &r.Request.WorkingDir }),
	file("output|o=", func(r *reader) *string { return &r.Request.Output }),
	file("error|e=", func(r *reader) *string { return &r.job.ErrorOutput }),
	file("input|i=", func(r *reader) *string { return &r.job.Input }),
	honoured("open-mode=", (*reader).openMode),
	honoured("array|a=", (*reader).array),
	honoured("hold|H", func(r *reader, _ string) error { r.Request.Hold = true; return nil }),
	honoured("requeue no-requeue", func(r *reader, _ string) error {
		r.Request.NoRequeue = r.Name == "no-requeue"
		return nil
	}),
	honoured("begin|b=", (*reader).begin),
	honoured("time|t=", (*reader).timeLimit),
	honoured("dependency|d=", (*reader).dependency),
	honoured("kill-on-invalid-dep=", (*reader).killOnInvalidDependency),
	honoured("nice?", (*reader).nice),
	honoured("mail-type=", (*reader).mailType),
	honoured("mail-user=", (*reader).mailUser),
	honoured("signal=", (*reader).signal),
	honoured("export=", (*reader).export),
	honoured("export-file=", (*reader).exportFile),
	honoured("container-image=", (*reader).image),
	honoured("nodelist|w=", (*reader).nodeList),
	honoured("nodefile|F=", (*reader).nodeFile),
	honoured("exclude|x=", (*reader).exclude),

	honoured("nodes|N=", (*reader).nodeRange),
	honoured("use-min-nodes", func(r *reader, _ string) error { r.useMinNodes = true; return nil }),
	counted("ntasks|n=", func(r *reader) *uint32 { return &r.job.Tasks }),
	counted("ntasks-per-node= tasks-per-node=", func(r *reader) *uint32 { return &r.job.TasksPerNode }),
	counted("ntasks-per-gpu=", func(r *reader) *uint32 { return &r.size.TasksPerGpu }),
	counted("cpus-per-task|c=", func(r *reader) *uint32 { return &r.job.CpusPerTask }),
	counted("cpus-per-gpu=", func(r *reader) *uint32 { return &r.size.CpusPerGpu }),
	counted("mincpus=", func(r *reader) *uint32 { return &r.size.MinCpusPerNode }),
	honoured("gres=", (*reader).gres),
	honoured("tres-per-task=", (*reader).tresPerTask),
	honoured("gpus|G=", func(r *reader, v string) error { return r.typedGPUs(&r.size.Gpus, v) }),
	honoured("gpus-per-node=", func(r *reader, v string) error { return r.typedGPUs(&r.size.GpusPerNode, v) }),
	honoured("gpus-per-task=", func(r *reader, v string) error { return r.typedGPUs(&r.job.GpusPerTask, v) }),
	honoured("gpus-per-socket=", func(r *reader, v string) error { return r.typedGPUs(&r.gpusPerSocket, v) }),
	honoured("mem=", func(r *reader, v string) error { return r.memory(&r.size.MemoryBytesPerNode, "NODE", v) }),
	honoured("mem-per-cpu=", func(r *reader, v string) error { return r.memory(&r.size.MemoryBytesPerCpu, "CPU", v) }),
	honoured("mem-per-gpu=", func(r *reader, v string) error { return r.memory(&r.size.MemoryBytesPerGpu, "GPU", v) }),
	honoured("exclusive?", (*reader).exclusive),
	honoured("overcommit|O", func(r *reader, _ string) error {
		r.size.Overcommit, r.Request.Env["SLURM_OVERCOMMIT"] = true, "1"
		return nil
	}),
	honoured("distribution|m=", (*reader).distribution),
	// srun reads the first from its variable, a job always has all its nodes, and Foreign reads the last.
	honoured("gpu-bind= wait-all-nodes= ignore-pbs", func(*reader, string) error { return nil }),

	define("sockets-per-node=", Ignored, (*reader).sockets),
	ignored("cores-per-socket= threads-per-core= ntasks-per-core= ntasks-per-socket= extra-node-info|B= hint= "+
		"core-spec|S= thread-spec= mem-bind= tres-bind= gres-flags=", noTopology),
	ignored("oversubscribe|s share", "a job's CPUs are never given to another job as well"),
	ignored("time-min=", "the time limit is never lowered"),
	ignored("priority=", "use --nice, which orders your own jobs"),
	ignored("switches= contiguous spread-job segment= consolidate-segments spread-segments prefer=",
		"Ebb chooses the nodes; to keep them together, add the line #EBB --within rack"),
	ignored("tmp=", noDisk),
	ignored("licenses|L=", "Ebb does not count licenses"),
	ignored("clusters|M= cluster= cluster-constraint=", "the job goes to the cluster that ebb is logged in to"),
	ignored("no-kill|k?", "a job that loses a node is requeued"),
	ignored("get-user-env?", "begin the script with #!/bin/bash -l to get your login environment"),
	ignored("propagate?", "the job has the resource limits of the node's agent"),
	ignored("cpu-freq= gpu-freq= power= profile= acctg-freq= network= mcs-label= wckey= extra= reboot delay-boot= "+
		"oom-kill-step? stepmgr resv-ports? container-name= container-id= no-container-mount-home "+
		"no-container-remap-root no-container-entrypoint container-writable container-readonly", noSuch),

	refused("deadline=", "the job might run after it; cancel the job then, with scancel"),
	refused("batch=", "the script runs on the job's first node; use --constraint for all of them"),
	refused("uid= gid=", "a job runs as the user who submits it"),
	refused("bb= bbf=", "Ebb has no burst buffers; copy the files in the script"),
	refused("container=", "Ebb runs no OCI bundles; use --container-image"),
	refused("container-mounts= container-workdir= container-mount-home container-remap-root", noMounts),
	refused("container-save= container-entrypoint container-env=", noSuch),
)

// commandOptions are sbatch's own, which say nothing of the job.
var commandOptions = honoured("parsable quiet|Q verbose|v wait|W test-only wrap= help|h usage version|V",
	func(*reader, string) error { return nil })

var (
	allOptions  = specsOf(slices.Concat(jobOptions, commandOptions))
	optionNamed = byName(slices.Concat(jobOptions, commandOptions))
)

// JobOptions returns the options that describe a job, which sbatch shares with salloc and srun.
func JobOptions() getopt.Options { return specsOf(jobOptions) }

// Options returns all of sbatch's options.
func Options() getopt.Options { return slices.Clone(allOptions) }

// TreatmentOf says what becomes of an option.
func TreatmentOf(name string) Treatment { return optionNamed[name].treatment }

func specsOf(options []option) (specs getopt.Options) {
	for _, o := range options {
		specs = append(specs, o.Option)
	}
	return specs
}

func byName(options []option) map[string]option {
	named := map[string]option{}
	for _, o := range options {
		named[o.Name] = o
	}
	return named
}

// fullName returns the usual name of an option that has two.
func fullName(name string) string {
	aliases := map[string]string{"workdir": "chdir", "tasks-per-node": "ntasks-per-node", "cluster": "clusters"}
	return cmp.Or(aliases[name], name)
}

// areRivals reports whether two options exclude each other, so that the one from a later source replaces the other.
func areRivals(a, b string) bool {
	return slices.ContainsFunc([][]string{
		{"mem", "mem-per-cpu", "mem-per-gpu"}, {"cpus-per-task", "cpus-per-gpu"}, {"nodelist", "nodefile"},
	}, func(group []string) bool { return slices.Contains(group, a) && slices.Contains(group, b) })
}

var (
	// flagsFor has Ebb's flags that mean what an option does.
	flagsFor = lists(map[string]string{
		"account": "budget", "qos": "class", "job-name": "name", "chdir": "chdir", "output": "output", "array": "array",
		"hold": "hold", "requeue no-requeue": "no-requeue", "time": "time", "nice": "priority", "nodes": "workers",
		"begin": "begin", "exclude": "exclude", "container-image": "image",
		"dependency": "after after-any after-failure after-start",
		"gres gpus gpus-per-node gpus-per-task gpus-per-socket": "gpus gpus-per-worker",
		"cpus-per-task cpus-per-gpu mincpus":                    "cpus",
		"mem mem-per-cpu mem-per-gpu":                           "memory",
	})
	// standIns has those with which a script from another site runs here although a directive cannot be met.
	standIns = lists(map[string]string{
		"constraint": "gpu-model node-label", "nodelist nodefile": "nodelist node-label", "deadline": "hold",
		"export-file": "env-file",
	})
)

func lists(words map[string]string) map[string][]string {
	all := map[string][]string{}
	for keys, values := range words {
		for key := range strings.FieldsSeq(keys) {
			all[key] = strings.Fields(values)
		}
	}
	return all
}

func define(specs string, treatment Treatment, read func(*reader, string) error) (list []option) {
	for _, o := range getopt.Define(specs) {
		list = append(list, option{o, treatment, read})
	}
	return list
}

func honoured(specs string, read func(*reader, string) error) []option {
	return define(specs, Honoured, read)
}

func ignored(specs, why string) []option {
	return define(specs, Ignored, func(r *reader, _ string) error { r.ignore(why); return nil })
}

func refused(specs, why string) []option {
	return define(specs, Refused, func(*reader, string) error { return unsupported(why) })
}

func unsupported(why string) error { return errors.New("cannot be honoured: " + why) }

func text(specs string, field func(*reader) *string) []option {
	return honoured(specs, func(r *reader, v string) error { *field(r) = v; return nil })
}

func file(specs string, field func(*reader) *string) []option {
	return honoured(specs, func(r *reader, v string) error {
		if strings.EqualFold(v, "none") {
			v = "/dev/null"
		}
		*field(r) = v
		return nil
	})
}

func counted(specs string, field func(*reader) *uint32) []option {
	return honoured(specs, func(r *reader, v string) error { return count(field(r), v) })
}
