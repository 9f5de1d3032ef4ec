package sbatch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An option is one of sbatch's.
type option struct {
	name   string
	letter byte
	takes  argument
	read   func(r *reader, value string) error
	// replacedBy lists Ebb's flags that settle the matter, so that the option need not be read.
	replacedBy []string
}

type argument int

const (
	nothing argument = iota
	value
	attachedValue // which may be left out
)

// Why options are not honoured, where several share a reason.
const (
	noBinding = "Ebb starts one process on each worker, and leaves its placement to Linux"
	noMail    = "Ebb sends no mail; use ebb wait, or a webhook"
	noNodes   = "a job cannot name nodes; use --node-label"
	noSuch    = "Ebb has nothing like it"
)

var options = slices.Concat(
	honoured("account|A=", func(r *reader, v string) error { r.Request.Budget = v; return nil }),
	honoured("array|a=", func(r *reader, v string) error { r.Request.Array = v; return nil }),
	honoured("chdir|D= workdir=", func(r *reader, v string) error { r.Request.WorkingDir = v; return nil }),
	honoured("hold|H", func(r *reader, _ string) error { r.Request.Hold = true; return nil }),
	honoured("job-name|J=", func(r *reader, v string) error { r.Request.Name = v; return nil }),
	honoured("output|o=", func(r *reader, v string) error { r.Request.Output = v; return nil }),
	honoured("requeue no-requeue", func(r *reader, _ string) error {
		r.Request.NoRequeue = r.name != "requeue"
		return nil
	}),
	honoured("container-image=", (*reader).image, "image"),
	honoured("dependency|d=", (*reader).dependency, "after"),
	honoured("export=", (*reader).export),
	honoured("nice?", (*reader).nice, "priority"),
	honoured("open-mode=", (*reader).openMode),
	honoured("signal=", (*reader).signal),
	honoured("time|t=", (*reader).timeLimit, "time"),

	honoured("nodes|N=", (*reader).nodeRange),
	honoured("ntasks|n=", func(r *reader, v string) error { return count(&r.tasks, v) }),
	honoured("ntasks-per-node= tasks-per-node=", func(r *reader, v string) error { return count(&r.tasksPerNode, v) }),
	honoured("cpus-per-task|c=", func(r *reader, v string) error { return count(&r.cpusPerTask, v) }),
	honoured("cpus-per-gpu=", func(r *reader, v string) error { return count(&r.cpusPerGPU, v) }),
	honoured("gres=", (*reader).gres),
	honoured("gpus|G=", func(r *reader, v string) error { return r.typedGPUs(&r.gpus, v) }),
	honoured("gpus-per-node=", func(r *reader, v string) error { return r.typedGPUs(&r.gpusPerNode, v) }),
	honoured("gpus-per-task=", func(r *reader, v string) error { return r.typedGPUs(&r.gpusPerTask, v) }),
	honoured("mem=", func(r *reader, v string) error { return r.megabytes(&r.memory, v) }),
	honoured("mem-per-cpu=", func(r *reader, v string) error { return r.megabytes(&r.memoryPerCPU, v) }),
	honoured("mem-per-gpu=", func(r *reader, v string) error { return r.megabytes(&r.memoryPerGPU, v) }),

	noted("partition|p=", "Ebb has no partitions; use --gpu-model or --node-label"),
	noted("qos|q=", "use --class"),
	noted("error|e=", "standard error goes with standard output, to --output"),
	noted("mail-type= mail-user=", noMail),
	noted("exclusive? oversubscribe|s overcommit|O",
		"a job gets the GPUs, CPUs and memory that it names; use --gpus-per-worker to fill a node"),
	noted("time-min=", "the time limit is never lowered; see --min-runtime and --estimate"),
	noted("priority=", "use Ebb's --priority, which orders your own jobs"),
	noted("switches= contiguous", "use --within or --prefer"),
	noted("parsable quiet|Q verbose|v", "use ebb submit -q, or -o json"),
	noted("kill-on-invalid-dep=", "a job always ends when a dependency can no longer be met"),
	noted("tmp=", "disk space is not reserved; EBB_SCRATCH is a directory of the worker's own"),
	noted("comment= wckey=", "use --name or --budget"),
	noted("cpu-freq= gpu-freq= gpu-bind= mem-bind= tres-bind= gres-flags= hint= distribution|m= threads-per-core= cores-per-socket= "+
		"sockets-per-node= ntasks-per-core= ntasks-per-socket= extra-node-info|B= core-spec|S= thread-spec=",
		noBinding),
	noted("get-user-env? propagate? profile= acctg-freq= network= no-kill|k? spread-job use-min-nodes wait-all-nodes= "+
		"prefer= ignore-pbs mcs-label= container-name=", noSuch),

	refused("constraint|C=", "Ebb has no features; use --gpu-model or --node-label", "gpu-model", "node-label"),
	refused("nodelist|w= nodefile|F= exclude|x= reservation=", noNodes, "node-label"),
	refused("begin|b= deadline=", "a job starts when there is room; use --hold, and ebb release", "hold"),
	refused("ntasks-per-gpu= gpus-per-socket= tres-per-task= mincpus=", "use --gpus-per-node and --cpus-per-task"),
	refused("container= container-mounts= container-workdir=", "use --image, which mounts the working directory alone"),
	refused("export-file=", "use --env-file", "env-file"),
	refused("input|i=", "a job has no standard input; redirect it in the script"),
	refused("clusters|M=", "choose the cluster with --server"),
	refused("test-only", "use ebb submit --dry-run"),
	refused("wait|W", "use ebb run"),
	refused("licenses|L= bb= bbf= uid= gid= reboot wrap=", noSuch),
)

// honoured reads specs such as "time|t=": a name, perhaps a letter, and = if it takes a value or ? if it may.
func honoured(specs string, read func(*reader, string) error, replacedBy ...string) (list []option) {
	for spec := range strings.FieldsSeq(specs) {
		name, letter, _ := strings.Cut(strings.TrimRight(spec, "=?"), "|")
		o := option{
			name: name, takes: map[byte]argument{'=': value, '?': attachedValue}[spec[len(spec)-1]], read: read,
			replacedBy: replacedBy,
		}
		if letter != "" {
			o.letter = letter[0]
		}
		list = append(list, o)
	}
	return list
}

// noted is for options without which the job still does what its user meant.
func noted(specs, why string) []option {
	return honoured(specs, func(r *reader, _ string) error { r.ignore(why); return nil })
}

// refused is for those without which it might not.
func refused(specs, why string, replacedBy ...string) []option {
	return honoured(specs, func(*reader, string) error { return errors.New("cannot be honoured: " + why) },
		replacedBy...)
}

// byName also takes the beginning of a name, if only one begins so.
func byName(name string) (found option, _ error) {
	var candidates []string
	for _, o := range options {
		if o.name == name {
			return o, nil
		} else if strings.HasPrefix(o.name, name) {
			found, candidates = o, append(candidates, "--"+o.name)
		}
	}
	switch {
	case len(candidates) == 0 || name == "":
		return option{}, fmt.Errorf("--%.40s is no option of sbatch that Ebb knows; Ebb's own flags go on #EBB lines",
			name)
	case len(candidates) > 1:
		return option{}, fmt.Errorf("--%s could be %s", name, strings.Join(candidates, " or "))
	}
	return found, nil
}

func byLetter(letter byte) (option, error) {
	if i := slices.IndexFunc(options, func(o option) bool { return o.letter == letter }); i >= 0 && letter != 0 {
		return options[i], nil
	}
	return option{}, fmt.Errorf("%q is no option of sbatch that Ebb knows", "-"+string(rune(letter)))
}
