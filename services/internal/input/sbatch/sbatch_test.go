package sbatch_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

func script(directives string) string {
	return "#!/bin/sh\n#SBATCH " + strings.ReplaceAll(directives, "\n", "\n#SBATCH ") + "\ntrue\n"
}

func noFlags(string) bool { return false }

const noGPU = " gpus_per_worker:0 cpus:1"

var requests = map[string]string{
	`-J "a # b" -Avision # --hold`:          `name:"a # b" budget:"vision"` + noGPU,
	`--job=a\ b --out '%x.log' -HDwork`:     `name:"a b" output:"%x.log" hold:true working_dir:"work"` + noGPU,
	"--no-requeue\n--requeue --nice=5000":   `priority:-1000` + noGPU,
	"-t 90":                                 `time_limit{seconds:5400}` + noGPU,
	"-t 1:30":                               `time_limit{seconds:120}` + noGPU,
	"-t 1:30:00":                            `time_limit{seconds:5400}` + noGPU,
	"-t 1-2":                                `time_limit{seconds:93600}` + noGPU,
	"-t 1-2:03":                             `time_limit{seconds:93780}` + noGPU,
	"-t 5\n-t unlimited":                    noGPU,
	"--signal=B:SIGUSR1@90":                 `signal:"USR1" notice{seconds:90}` + noGPU,
	"--signal=10 -a 0-9:3%2":                `signal:"USR1" notice{seconds:60} array:"0-9:3%2"` + noGPU,
	`--container-image="nvcr.io#a/b:1"`:     `image:"nvcr.io/a/b:1"` + noGPU,
	"-d afterok:1:2_3,4":                    `dependencies:[{job_id:"1" condition:CONDITION_SUCCEEDED},{job_id:"2_3" condition:CONDITION_SUCCEEDED},{job_id:"4" condition:CONDITION_ENDED}]` + noGPU,
	"--gres=gpu":                            `gpus_per_worker:1`,
	"--gres=gpu:a100 --mem=1024":            `gpus_per_worker:1 gpu_models:"A100" memory_bytes:1073741824`,
	"-N2-4 --gres=gpu:8":                    `gpus_per_worker:8 workers:4 min_workers:2`,
	"-G 16":                                 `gpus:16`,
	"-G 16 -N 2 --cpus-per-gpu=3":           `gpus_per_worker:8 workers:2 cpus:24`,
	"-G 2 --mem-per-gpu=1gb":                `gpus_per_worker:2 memory_bytes:2147483648`,
	"-n8 -N2 --gpus-per-task=1 -c3":         `gpus_per_worker:4 workers:2 cpus:12`,
	"-G4 --gpus-per-task=1 -c3":             `gpus_per_worker:4 cpus:12`,
	"-n8 --ntasks-per-node=4":               `gpus_per_worker:0 workers:2 cpus:4`,
	"-c4 --mem-per-cpu=1K --gres=gpu:h1:02": `gpus_per_worker:2 gpu_models:"H1" cpus:4 memory_bytes:4096`,
}

func TestDirectivesBecomeARequest(t *testing.T) {
	for directives, text := range requests {
		want := &ebbv1.SubmitJobRequest{}
		if err := prototext.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		if job, err := sbatch.Read(script(directives), noFlags); err != nil || !proto.Equal(job.Request, want) ||
			len(job.Notes) > 0 {
			t.Errorf("%s\n got: %v, %v\nwant: %s", directives, job, err, text)
		}
	}
}

var mistakes = map[string]string{
	"-H\n--time=4h":            "line 3: --time=4h: expected MINUTES",
	"--mem=1.5G":               "expected whole megabytes",
	"--mem=1G --mem-per-cpu=1": "exclude each other",
	"--gpus=3 -N2":             "does not give each node the same",
	"--gres=gpu:1,nvme:1":      "cannot be honoured",
	"--gres=mps:50":            "cannot be honoured",
	"-d singleton":             "cannot be honoured",
	"-d afterok:1?afterok:2":   "cannot be honoured",
	"-d after:1+10":            "cannot be honoured",
	"-C a100":                  "use --gpu-model",
	"--cpus=4":                 "could be --cpus-per-task or --cpus-per-gpu",
	"--gpsu=4":                 "no option of sbatch",
	"--time = 5":               `"5" is no option`,
	"--job-name":               "needs a value",
	"--hold=yes":               "takes no value",
	`-J "a`:                    "quote is not closed",
	"hetjob":                   "all alike",
}

func TestWhatCannotBeIgnoredIsAnError(t *testing.T) {
	for directives, want := range mistakes {
		if _, err := sbatch.Read(script(directives), noFlags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", directives, err, want)
		}
	}
}

func TestWhatIsIgnoredGetsANote(t *testing.T) {
	job, err := sbatch.Read(
		"#!/bin/sh\n##SBATCH -x n1\n\n#SBATCH -p gpu\n  #SBATCH -H\n# srun x\nsrun a\nsrun b $SLURM_PROCID\n#SBATCH -H\n", noFlags)
	if err != nil || job.Request.GetHold() {
		t.Fatal(job, err)
	}
	want := map[int]string{
		4: "--partition is not honoured", 5: "indented", 7: "srun is not", 8: "SLURM_PROCID is not set", 9: "on line 7",
	}
	for _, note := range job.Notes {
		if len(job.Notes) != len(want) || want[note.Line] == "" || !strings.Contains(note.Text, want[note.Line]) {
			t.Fatalf("got %v, want %v", job.Notes, want)
		}
	}
}

func TestCredentialsAndWhatEbbSetsAreNotExported(t *testing.T) {
	got := sbatch.Exported([]string{
		"CONDA_PREFIX=/a=b", "EBB_TOKEN=t", "CUDA_VISIBLE_DEVICES=0", "SLURM_NTASKS=2", "RANK=1", "BASH_FUNC_f%%=()",
	})
	if !maps.Equal(got, map[string]string{"CONDA_PREFIX": "/a=b"}) {
		t.Error(got)
	}
}

// requoted writes a script's directives again, with a backslash before every character.
func requoted(script string) string {
	lines, _, _ := sbatch.Lines(script, "#SBATCH")
	var text strings.Builder
	for _, line := range lines {
		text.WriteString("#SBATCH")
		for _, word := range line.Words {
			text.WriteString(` "`)
			for _, r := range word {
				text.WriteString(`\` + string(r))
			}
			text.WriteString(`"`)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func FuzzRead(f *testing.F) {
	fuzztest.Seed(f, slices.AppendSeq(slices.Collect(maps.Keys(requests)), maps.Keys(mistakes))...)
	f.Fuzz(func(t *testing.T, directives string) {
		job, err := sbatch.Read(script(directives), noFlags)
		if fuzztest.Refused(t, err) {
			return
		}
		r := job.Request
		switch limit := r.GetTimeLimit().AsDuration(); {
		case (r.Gpus == nil) == (r.GpusPerWorker == nil):
			t.Errorf("its GPUs are not given exactly once: %v", r)
		case r.GetMemoryBytes() < 0 || min(r.GetGpus(), r.GetGpusPerWorker(), r.GetCpus()) < 0 ||
			r.GetMinWorkers() > r.GetWorkers() || (r.Workers != nil && r.GetWorkers() == 0):
			t.Errorf("no job is of that size: %v", r)
		case limit < 0 || limit%time.Minute != 0 || r.GetNotice().AsDuration() < 0:
			t.Errorf("its time limit or notice is out of range: %v", r)
		case r.GetPriority() < -1000 || r.GetPriority() > 1000:
			t.Errorf("its priority is out of range: %v", r)
		}
		if _, err := proto.Marshal(r); err != nil {
			t.Errorf("the request cannot be sent: %v", err)
		}
		written := requoted(script(directives))
		if again, err := sbatch.Read(written, noFlags); err != nil || !proto.Equal(again.Request, r) {
			t.Errorf("got %v, but %v, %v from\n%s", r, again, err, written)
		}
	})
}
