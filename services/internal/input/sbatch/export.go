package sbatch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// variableOf has the variable that a job gets with an option's value as it was given.
var variableOf = map[string]string{
	"cpus-per-task": "SLURM_CPUS_PER_TASK", "cpus-per-gpu": "SLURM_CPUS_PER_GPU", "dependency": "SLURM_JOB_DEPENDENCY",
	"gpus": "SLURM_GPUS", "gpus-per-node": "SLURM_GPUS_PER_NODE", "gpus-per-task": "SLURM_GPUS_PER_TASK",
	"gpus-per-socket": "SLURM_GPUS_PER_SOCKET", "gpu-bind": "SLURM_GPU_BIND", "gpu-freq": "SLURM_GPU_FREQ",
	"ntasks-per-node": "SLURM_NTASKS_PER_NODE", "ntasks-per-gpu": "SLURM_NTASKS_PER_GPU",
	"ntasks-per-core": "SLURM_NTASKS_PER_CORE", "ntasks-per-socket": "SLURM_NTASKS_PER_SOCKET",
	"threads-per-core": "SLURM_THREADS_PER_CORE", "mem-bind": "SLURM_MEM_BIND", "job-name": "SLURM_JOB_NAME",
}

var (
	// leftBehind matches credentials for Ebb, what Ebb sets on the node, and what describes the submitter's session.
	// Slurm's variables are chosen apart.
	leftBehind = lazy.Regexp(`^(?:(?:EBB|SLURM|SLURMD|PET|TORCHELASTIC|PMI|PMIX|SSH|XDG_SESSION|DBUS)_.*` +
		`|(?:CUDA|NVIDIA|ROCR)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|GPU_DEVICE_ORDINAL|MASTER_(?:ADDR|PORT)` +
		`|(?:LOCAL_|NODE_|GROUP_)?RANK|(?:LOCAL_)?WORLD_SIZE` +
		`|HOME|USER|LOGNAME|SHELL|HOSTNAME|PWD|OLDPWD|SHLVL|_|TMPDIR|DISPLAY|XDG_RUNTIME_DIR)$`)
	// ofJob matches Slurm's variables that describe a job or a step, and its credential.
	ofJob = lazy.Regexp(`^SLURM_(?:(?:JOB|STEP|ARRAY_|SUBMIT_|SRUN_|LAUNCH_|NTASKS|NPROCS|NNODES|NODE|TASK|GPUS|CPUS_` +
		`|MEM_PER_|TRES_|TOPOLOGY_|PTY_|PMI|HET_|CPU_BIND_).*|PROCID|LOCALID|GTIDS|RESTART_COUNT|CLUSTER_NAME|JWT)$`)
	// ofOptions matches those that a job has from its options, and that outside a job are the user's own settings.
	ofOptions = lazy.Regexp(`^SLURM_(?:DISTRIBUTION|DIST_PLANESIZE|EXPORT_ENV|OPEN_MODE|OVERCOMMIT|GPU_BIND|GPU_FREQ` +
		`|MEM_BIND|THREADS_PER_CORE)$`)
)

// Exported returns those of a process's variables that --export=ALL takes along.
func Exported(environ []string) map[string]string {
	env := chosen(environ, func(name string) bool { return !leftBehind().MatchString(name) })
	if !work.UserChoseThreads(chosen(environ, func(string) bool { return true })) {
		delete(env, work.ThreadsVariable) // it suits the job that submits, and the new job gets its own
	}
	return env
}

// SettingsOfUser returns the SLURM_ variables that a job gets whatever --export says.
func SettingsOfUser(environ []string) map[string]string {
	_, inJob := lookUp(environ, "SLURM_JOB_ID")
	return chosen(environ, func(name string) bool {
		return strings.HasPrefix(name, "SLURM_") && !ofJob().MatchString(name) && (!inJob || !ofOptions().MatchString(name))
	})
}

func chosen(environ []string, keep func(name string) bool) map[string]string {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if work.IsVariableName(name) && keep(name) && utf8.ValidString(value) {
			env[name] = value
		}
	}
	return env
}

// exportItem matches up to a comma that is outside quotes. As in Slurm, the quotes stay in the value.
var exportItem = lazy.Regexp(`(?:'[^']*'|"[^"]*"|[^,])+`)

// ExportItems returns the parts of a value of --export.
func ExportItems(text string) []string { return exportItem().FindAllString(text, -1) }

func (r *reader) export(text string) error {
	r.ExportAll, r.Value = text == "", "" // the value may have secrets, which no error shows
	var items []string
	for _, item := range ExportItems(text) {
		if word := strings.ToUpper(item); word == "ALL" {
			r.ExportAll = true
		} else if word != "NONE" && word != "NIL" {
			items = append(items, item)
		}
	}
	if len(items) > 0 || !r.ExportAll {
		r.Request.Env["SLURM_EXPORT_ENV"] = text
	}
	return r.exportNamed(items)
}

// exportFile reads variables with a zero byte after each, from a file or from the descriptor with a number.
func (r *reader) exportFile(path string) error {
	if digits(path) > 2 {
		path = "/dev/fd/" + path
	}
	content, err := readFile(path)
	if err != nil {
		return err
	}
	r.ExportAll = false
	return r.exportNamed(slices.DeleteFunc(strings.Split(content, "\x00"), func(item string) bool {
		name, _, _ := strings.Cut(item, "=")
		return item == "" || leftBehind().MatchString(name)
	}))
}

func (r *reader) exportNamed(items []string) error {
	for i, item := range items {
		name, value, set := strings.Cut(item, "=")
		switch {
		case !set:
			value, set = r.getenv(name)
		case !work.IsVariableName(name):
			return fmt.Errorf("variable number %d has no valid name, expected NAME or NAME=VALUE", i+1)
		}
		switch {
		case !set: // it may be part of a value, so it is not shown
			r.note("--%s: variable number %d is not set here, and is left out; quote a value that has commas", r.Name, i+1)
		case !utf8.ValidString(value):
			return errors.New("the value of " + name + " is not UTF-8")
		default:
			r.named[name] = value
		}
	}
	return nil
}

var stepFormat = lazy.Regexp(`^\d+-\d+:(\d+)(?:%|$)`)

func (r *reader) finishVariables() {
	env := r.Request.GetEnv()
	env["SLURM_SUBMIT_DIR"], env["SLURM_SUBMIT_HOST"] = r.Dir, r.Host
	if match := stepFormat().FindStringSubmatch(r.Request.GetArray()); match != nil {
		env["SLURM_ARRAY_TASK_STEP"] = match[1]
	} else if r.Request.GetArray() != "" {
		env["SLURM_ARRAY_TASK_STEP"] = "1"
	}
	maps.Copy(env, r.named)
}
