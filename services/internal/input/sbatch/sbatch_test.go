package sbatch_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/input/sbatch"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/getopt"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

func script(directives string) string {
	return "#!/bin/sh\n#SBATCH " + strings.ReplaceAll(directives, "\n", "\n#SBATCH ") + "\ntrue\n"
}

// read submits at noon on 1 January 1970.
func read(script string, environ []string, line ...getopt.Setting) (*sbatch.Job, error) {
	directives, notes, err := sbatch.Directives(script)
	if err != nil {
		return nil, err
	}
	job, err := sbatch.Read(slices.Concat(sbatch.Given(line), sbatch.FromEnvironment(environ, "SBATCH_"), directives),
		sbatch.Submitter{Environ: environ, Now: time.Unix(12*3600, 0).UTC()})
	if err == nil {
		job.Notes = append(job.Notes, notes...)
	}
	return job, err
}

func expect(t *testing.T, job *sbatch.Job, text string) {
	t.Helper()
	want := &ebbv1.SubmitJobRequest{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	proto.Merge(want, &ebbv1.SubmitJobRequest{
		Slurm: &ebbv1.SlurmJob{}, SlurmSize: &ebbv1.SlurmSize{}, Env: job.Request.GetEnv(),
	})
	if !proto.Equal(job.Request, want) || len(job.Notes) > 0 {
		t.Errorf(" got: %v\nwant: %s", job, text)
	}
}

var requests = map[string]string{
	`-J "a # b" -Avision # --hold`:        `name:"a # b" slurm{account:"vision"}`,
	`--job=a\ b --out '%x.log' -HDwork`:   `name:"a b" output:"%x.log" hold:true working_dir:"work"`,
	"-e none -i in --open-mode=append":    `slurm{error_output:"/dev/null" input:"in" append_output:true}`,
	"--no-requeue\n--requeue --nice=5000": `priority:-1000`,
	"-t 90":                               `time_limit{seconds:5400}`,
	"-t 1:30":                             `time_limit{seconds:120}`,
	"-t 1:30:00":                          `time_limit{seconds:5400}`,
	"-t 1-2":                              `time_limit{seconds:93600}`,
	"-t 1-2:03":                           `time_limit{seconds:93780}`,
	"-t 5\n-t unlimited":                  ``,
	"-b now":                              ``,
	"-b now+90":                           `begin_after{seconds:90}`,
	"-b now+2hours":                       `begin_after{seconds:7200}`,
	"-b 1:00pm":                           `begin_time{seconds:46800}`,
	"-b 01:00":                            `begin_time{seconds:90000}`,
	"-b midnight":                         `begin_time{seconds:86400}`,
	"-b tomorrow":                         `begin_time{seconds:86400}`,
	"-b 1970-01-02T00:00:05":              `begin_time{seconds:86405}`,
	"-b 01/03-00:01":                      `begin_time{seconds:172860}`,
	"--signal=B:SIGUSR1@3600":             `slurm{warning{signal:"USR1" before{seconds:3600} shell_only:true}}`,
	"--signal=23 -a [0-9:3]%2":            `slurm{warning{signal:"URG" before{seconds:60}}} array:"0-9:3%2"`,
	`--container-image="nvcr.io#a/b:1"`:   `image:"nvcr.io/a/b:1"`,
	"-d singleton,afterok:1,2_3": `singleton:true dependencies:[{job_id:"1" condition:CONDITION_SUCCEEDED},` +
		`{job_id:"2_3" condition:CONDITION_SUCCEEDED}]`,
	"-w n[1-2] -x m1":            `slurm_size{required_nodes:["n1","n2"]} exclude_nodes:"m1"`,
	"--gres=gpu":                 `slurm_size{gpus_per_node:1}`,
	"--gres=gpu:a100 --mem=1024": `slurm_size{gpus_per_node:1 memory_bytes_per_node:1073741824} gpu_models:"a100"`,
	"--gres=craynetwork:0,gpu":   `slurm_size{gpus_per_node:1}`,
	"--gres=gpu:a100:0 --mem=0":  `slurm_size{all_memory:true}`,
	"-N0-4 --mem-per-cpu=1K":     `slurm_size{min_nodes:1 max_nodes:4 memory_bytes_per_cpu:1048576}`,
}

func TestDirectivesBecomeARequest(t *testing.T) {
	for directives, text := range requests {
		if job, err := read(script(directives), nil); err != nil {
			t.Errorf("%s: %v", directives, err)
		} else {
			expect(t, job, text)
		}
	}
}

func TestTheCommandLineWinsOverVariablesAndThoseOverTheScript(t *testing.T) {
	job, err := read(script("-J script -t 1 -p script --mem=1G"),
		[]string{"SBATCH_JOB_NAME=variable", "SBATCH_TIMELIMIT=2", "SBATCH_NO_REQUEUE=", "SBATCH_EXCLUSIVE=0"},
		getopt.Setting{Name: "job-name", Value: "line"}, getopt.Setting{Name: "mem-per-cpu", Value: "1"})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, job, `name:"line" time_limit{seconds:120} no_requeue:true slurm{partition:"script"}
		slurm_size{memory_bytes_per_cpu:1048576}`)
}

var mistakes = map[string]string{
	"-H\n--time=4h":          "line 3: --time=4h: expected MINUTES",
	"--mem=1.5G":             "expected whole megabytes",
	"-N0":                    "expected a number from 1",
	"-n0":                    "from 1 to",
	"-b 25:00":               "expected a time",
	"--signal=SEGV":          "expected one of the signals",
	"--gres=gpu:a:1,gpu:b:1": "of one type",
	"--gres=fpga:1":          "cannot be honoured",
	"--gpus-per-socket=1":    "needs --sockets-per-node",
	"-d afterok:1?afterok:2": "cannot be honoured",
	"-d after:1+10":          "cannot be honoured",
	"--export=a-b=hunter2":   "line 2: --export: variable number 1 has no valid name",
	"--cpus=4":               "could be --cpus-per-task or --cpus-per-gpu",
	"--gpsu=4":               "unrecognized option",
	"–-time=4":               "typographic dash",
	"--time = 5":             `"5" is no option`,
	"--job-name":             "needs a value",
	"--hold=yes":             "takes no value",
	`-J "a`:                  "quote is not closed",
	"hetjob":                 "heterogeneous",
}

func TestWhatCannotBeIgnoredIsAnError(t *testing.T) {
	for directives, want := range mistakes {
		if _, err := read(script(directives), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", directives, err, want)
		}
	}
}

func TestWhatIsIgnoredGetsANote(t *testing.T) {
	job, err := read("#!/bin/sh\n##SBATCH -x n1\n\n#SBATCH --gres=gpu:1,lscratch:9\n  #SBATCH -H\ntrue\n#SBATCH -H\n", nil)
	if err != nil || job.Request.GetHold() {
		t.Fatal(job, err)
	}
	want := map[int]string{4: "lscratch:9 is ignored", 5: "indented", 7: "on line 6"}
	for _, note := range job.Notes {
		if len(job.Notes) != len(want) || want[note.Line] == "" || !strings.Contains(note.Text, want[note.Line]) {
			t.Fatalf("got %v, want %v", job.Notes, want)
		}
	}
}

func TestOtherSchedulersDirectivesAreNeverSilentlyIgnored(t *testing.T) {
	for text, want := range map[string]string{
		"#PBS -l nodes=2":                       "[] line 1: #PBS lines are not read",
		"#BSUB -n 2":                            "[] line 1: #BSUB lines are not read",
		"#SBATCH -n2\n#PBS -l nodes=2":          "[line 2: #PBS lines are ignored] <nil>",
		"#SBATCH --ignore-pbs\n#PBS -l nodes=2": "[] <nil>",
		"cat <<E | qsub\n#PBS -l nodes=2\nE":    "[] <nil>",
	} {
		directives, _, _ := sbatch.Directives(text)
		if got := fmt.Sprintln(sbatch.Foreign(text, directives)); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got: %swant: %s", text, got, want)
		}
	}
}

// inManual has the options of sbatch in Slurm 22.05.
const inManual = `account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment constraint
	container contiguous core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency
	distribution error exclude exclusive export export-file extra-node-info get-user-env gid gpu-bind gpu-freq gpus
	gpus-per-node gpus-per-socket gpus-per-task gres gres-flags help hint hold ignore-pbs input job-name
	kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nice
	no-kill no-requeue nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
	open-mode output overcommit oversubscribe parsable partition power prefer priority profile propagate qos quiet reboot
	requeue reservation signal sockets-per-node spread-job switches test-only thread-spec threads-per-core time time-min
	tmp uid usage use-min-nodes verbose version wait wait-all-nodes wckey wrap`

func TestEveryOptionHasOneTreatmentWhichTheManualStates(t *testing.T) {
	for name := range strings.FieldsSeq(inManual) {
		if sbatch.TreatmentOf(name) == "" {
			t.Errorf("--%s is unknown", name)
		}
	}
	page, err := os.ReadFile("../../../../docs/reference/sbatch.md")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, o := range sbatch.Options() {
		letter, treatment := string(o.Letter), sbatch.TreatmentOf(o.Name)
		if seen[o.Name] || o.Letter != 0 && seen[letter] {
			t.Errorf("--%s, or its letter, is defined twice", o.Name)
		}
		seen[o.Name], seen[letter] = true, true
		section := regexp.MustCompile(`(?is)\n### ` + string(treatment) + `\n.*?\n##`).Find(page)
		if !regexp.MustCompile("`--" + o.Name + "[`= ]").Match(section) {
			t.Errorf("docs/reference/sbatch.md does not list --%s as %s", o.Name, treatment)
		}
		job, err := read("", nil, getopt.Setting{Name: o.Name, Value: "1"})
		if treatment == sbatch.Refused && err == nil || treatment == sbatch.Ignored && (err != nil || len(job.Notes) != 1) {
			t.Errorf("--%s is %s, but gives %v, %v", o.Name, treatment, job, err)
		}
	}
}

func TestAJobGetsTheVariablesOfItsOptionsAndNotThoseOfAnOuterJob(t *testing.T) {
	environ := []string{
		"HERE=1", "SLURM_CPU_BIND=none", "SLURM_JOB_ID=7", "SLURM_NTASKS=2", "SLURM_GPU_BIND=closest", "SLURM_MEM_PER_CPU=1",
		"CONDA_PREFIX=/a=b", "EBB_TOKEN=t", "CUDA_VISIBLE_DEVICES=0", "RANK=1", "BASH_FUNC_module%%=() { :; }",
	}
	job, err := read(script(`-c2 --mem=2G -a 1-9:2 -m plane=2 --export="HERE,LIST='a,b',EMPTY="`), environ)
	if err != nil {
		t.Fatal(err)
	}
	if want := map[string]string{
		"HERE": "1", "LIST": "'a,b'", "EMPTY": "", "SLURM_EXPORT_ENV": "HERE,LIST='a,b',EMPTY=", "SLURM_CPU_BIND": "none",
		"SLURM_CPUS_PER_TASK": "2", "SLURM_MEM_PER_NODE": "2048", "SLURM_ARRAY_TASK_STEP": "2",
		"SLURM_DISTRIBUTION": "plane", "SLURM_DIST_PLANESIZE": "2", "SLURM_SUBMIT_DIR": "", "SLURM_SUBMIT_HOST": "",
	}; job.ExportAll || !maps.Equal(job.Request.GetEnv(), want) {
		t.Errorf("got %v, want %v", job, want)
	}
	got := slices.Sorted(maps.Keys(sbatch.Exported(environ)))
	if !slices.Equal(got, []string{"BASH_FUNC_module%%", "CONDA_PREFIX", "HERE"}) {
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

// readsFile matches enough to keep the fuzzer from having an option open one of this machine's files.
var readsFile = regexp.MustCompile(`/|F|nodef|export-|\\`)

func FuzzRead(f *testing.F) {
	fuzztest.Seed(f, slices.AppendSeq(slices.Collect(maps.Keys(requests)), maps.Keys(mistakes))...)
	f.Fuzz(func(t *testing.T, directives string) {
		if readsFile.MatchString(directives) {
			return
		}
		job, err := read(script(directives), nil)
		if fuzztest.Refused(t, err) {
			return
		}
		r, size := job.Request, job.Request.GetSlurmSize()
		switch limit := r.GetTimeLimit().AsDuration(); {
		case min(size.GetMemoryBytesPerNode(), size.GetMemoryBytesPerCpu()) < 0 || size.GetMinNodes() > size.GetMaxNodes():
			t.Errorf("no job is of that size: %v", r)
		case limit < 0 || limit%time.Minute != 0 || r.GetBeginAfter().AsDuration() < 0:
			t.Errorf("its time limit or delay is out of range: %v", r)
		case r.GetPriority() < -1000 || r.GetPriority() > 1000:
			t.Errorf("its priority is out of range: %v", r)
		}
		written := requoted(script(directives))
		if again, err := read(written, nil); err != nil || !proto.Equal(again.Request, r) {
			t.Errorf("got %v, but %v, %v from\n%s", r, again, err, written)
		}
	})
}
