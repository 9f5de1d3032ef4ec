package trace_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const (
	nodes = "node_name,gpu_model,gpu_capacity_num,cpu_num,memory_gib\nn0,A100,8,47.5,0.5\nn1,,0,8,\n"
	jobs  = `job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type,user,min_runtime,resumable,priority
"a,""b",vision,A100,0.25,0.5,1,1800.5,600,HP,ann,,no,-2
c,speech,A100,4,4,2,0.000001,3600,budgeted,,0,,
e,speech/asr,A100,4,4,2,1,3600,budgeted,,900,yes,7
d,speech,A100,4,4,2,7,3600,spot,,,,
`
)

func read(t *testing.T, nodes, jobs string) (*trace.Trace, error) {
	t.Helper()
	dir := t.TempDir()
	nodesPath, jobsPath := filepath.Join(dir, "nodes.csv"), filepath.Join(dir, "jobs.csv")
	if err := errors.Join(os.WriteFile(nodesPath, []byte(nodes), 0o600), os.WriteFile(jobsPath, []byte(jobs), 0o600)); err != nil {
		t.Fatal(err)
	}
	return trace.Read(nodesPath, jobsPath)
}

func TestAnotherDialectGivesTheSameNodes(t *testing.T) {
	want, _ := read(t, nodes, jobs)
	for dialect, text := range map[string]string{
		"semicolons":       strings.NewReplacer(",", ";", ".", ",").Replace(nodes),
		"tabs":             strings.ReplaceAll(nodes, ",", "\t"),
		"carriage returns": strings.ReplaceAll(nodes, "\n", "\r"),
		"openb":            "sn,cpu_milli,memory_mib,gpu,model\nn0,47500,512,8,A100\nn1,8000,0,0,\n",
	} {
		if got, err := read(t, text, jobs); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; expected %+v", dialect, got, err, want)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	want, err := read(t, nodes, jobs)
	if err != nil {
		t.Fatal(err)
	}
	var nodesText, jobsText bytes.Buffer
	if err := errors.Join(want.WriteNodes(&nodesText), want.WriteJobs(&jobsText)); err != nil {
		t.Fatal(err)
	}
	if got, err := read(t, nodesText.String(), jobsText.String()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; expected %+v", got, err, want)
	}
}

const optionalHeader = "job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type,resumable,priority\n"

func TestResumableHasSeveralSpellings(t *testing.T) {
	for text, resumable := range map[string]bool{
		"": true, "TRUE": true, "Yes": true, "1": true, "False": false, "no": false, "0": false,
	} {
		w, err := read(t, nodes, optionalHeader+"a,vision,A100,0,1,1,0,60,budgeted,"+text+",-3\n")
		if err != nil || w.Jobs[0].NoRequeue == resumable || w.Jobs[0].Priority != -3 {
			t.Errorf("%q gave %+v, %v", text, w, err)
		}
	}
}

func TestBadCellsAreNamed(t *testing.T) {
	for row, want := range map[string]string{
		"a,vision,A100,0,1,1,0,60,budgeted,maybe,":                    `line 2: resumable is "maybe", expected true or false`,
		"a,vision,A100,0,1,1,0,60,budgeted,,1.5":                      `priority is "1.5", expected a whole number`,
		"a,vision//robots,A100,0,1,1,0,60,budgeted,,":                 "a path such as vision/robots",
		"a,vision / robots,A100,0,1,1,0,60,budgeted,,":                "a path such as vision/robots",
		"a," + strings.Repeat("v/", 200) + "v,A100,0,1,1,0,60,spot,,": "at most 255 bytes",
	} {
		if _, err := read(t, nodes, optionalHeader+row); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, expected %s", err, want)
		}
	}
}
