package joblog_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/table"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/joblog"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

const (
	fields = "JobID|User|Account|Start|End|Submit|ElapsedRaw|Timelimit|JobName|AllocTRES"
	rows   = `7|u1|vision|2026-03-02T10:00:00|2026-03-02T11:00:00|2026-03-02T09:00:00|3600|1-00:00:00|a "b` + "\xff" +
		`|cpu=32,gres/gpu:a100=8,gres/gpu=8,gres/gpumem=80G,node=2
7.batch||vision|2026-03-02T10:00:00|2026-03-02T11:00:00|2026-03-02T10:00:00|3600||batch|cpu=16,gres/gpu=4,node=1
8_1|u2|=speech|2026-03-02T12:00:00|Unknown|2026-03-02T12:00:00|900|UNLIMITED|x|y|cpu=3,gres/gpu:t4=3,node=2
8_[2-9%2]|u2|speech|Unknown|Unknown|2026-03-02T12:00:00|0|UNLIMITED|x|
9+0|u1|vision|2026-03-02T12:00:00|2026-03-02T12:01:00|2026-03-02T12:00:00|60|10:00|cpu|cpu=1,node=1
7|u1|vision|2026-03-02T10:00:00|2026-03-02T11:00:00|2026-03-02T09:00:00|3600|1-00:00:00|again|cpu=32,gres/gpu:a100=8,gres/gpu=8,node=2
7|u1|vision|2026-03-03T01:00:00|2026-03-03T01:00:30|2026-03-03T00:00:00|30|10:00|requeued|cpu=1,gres/gpu=1,node=1
10|u1|vis
`
	sacct = fields + "\n" + rows

	swf = `; Version: 2.2
; UnixStartTime: 1772445600
1 0 5 100 20 -1 -1 -1 600 -1 1 3 2 -1 -1 -1 -1 -1
1 0 5 40 20 -1 -1 -1 600 -1 2 3 2 -1 -1 -1 -1 -1
2 60 -1 -1 -1 -1 -1 4 -1 -1 5 3 2 -1 -1 -1 -1 -1
3 90 -1 2.5 -1 -1 -1 4 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1
`
	philly = "timestamp,duration,num_gpus,gpu_time,cluster\n2026-03-03 00:00:10,60.0,1,60.0,b\n2026-03-02 01:00:00,5.0,11,55.0,a\n2026-03-02 01:00:00,5.0,0,0,a\n"
	openb  = `name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
p0,1500,10,1,250,T4|A10,BE,Running,10,100,40
p1,1000,10,2,1000,,LS,Failed,20,50,20
p2,1000,10,0,0,,LS,Running,20,50,20
p3,1000,10,1,1000,,LS,Pending,20,50,
`
)

func parse(body string, o joblog.Options) (*joblog.Log, error) {
	return joblog.Parse(table.Text{Name: "f", Body: body}, o)
}

// describe writes a job to a line, and then what was skipped.
func describe(t *testing.T, body string, o joblog.Options) string {
	t.Helper()
	log, err := parse(body, o)
	if err != nil {
		t.Fatal(err)
	}
	log.Split(func(work.Models) int { return 8 })
	text := log.Start.Format(time.DateOnly) + "\n"
	for _, j := range log.Jobs {
		text += fmt.Sprintf("%s %s:%s %s %dx%s[%s] cpus=%s at %s+%s for %s of %s\n",
			j.Name, j.Budget, j.User, j.Class, j.Workers, j.GPUs, j.Models, j.CPUs, j.Submit, j.Waited, j.Duration,
			j.Estimate)
	}
	for _, s := range log.Skipped {
		reason, _, _ := strings.Cut(s.Reason, ",")
		text += fmt.Sprintf("%d %s\n", s.Rows, reason)
	}
	return text
}

func TestEveryRowIsKeptOrAccountedFor(t *testing.T) {
	for body, want := range map[string]string{
		sacct: `2026-03-02
7 vision:u1 budgeted 2x4[a100] cpus=16 at 9h0m0s+1h0m0s for 1h0m0s of 24h0m0s
8_1 speech:u2 budgeted 1x3[t4] cpus=3 at 12h0m0s+0s for 15m0s of 0s
7#2 vision:u1 budgeted 1x1[] cpus=1 at 24h0m0s+1h0m0s for 30s of 10m0s
1 steps
1 jobs that never started
1 jobs without GPUs
1 repeats of a job that another row has
1 too many or too few cells
`,
		swf: `2026-03-02
1 group-2:user-3 budgeted 4x5[] cpus=0 at 10h0m0s+5s for 1m40s of 10m0s
3 default: budgeted 1x4[] cpus=0 at 10h1m30s+0s for 2.5s of 0s
1 partial executions
1 jobs that never started
`,
		philly: `2026-03-02
2 a: budgeted 11x1[] cpus=0 at 1h0m0s+0s for 5s of 0s
1 b: budgeted 1x1[] cpus=0 at 24h0m10s+0s for 1m0s of 0s
1 jobs without GPUs
`,
		openb: `0001-01-01
p0 default: spot 1x0.25[A10,T4] cpus=1.5 at 10s+30s for 1m0s of 0s
p1 default: hp 1x2[] cpus=1 at 20s+0s for 30s of 0s
1 jobs without GPUs
1 jobs that never started
`,
	} {
		if got := describe(t, body, joblog.Options{}); got != want {
			t.Errorf("got\n%sexpected\n%s", got, want)
		}
	}
}

func TestSacctFormatStandsInForAHeader(t *testing.T) {
	format := strings.ToLower(strings.NewReplacer("|", ",", "JobName", "JobName%-30").Replace(fields))
	if got, want := describe(t, rows, joblog.Options{SacctFormat: format}), describe(t, sacct, joblog.Options{}); got != want {
		t.Errorf("got\n%sexpected\n%s", got, want)
	}
}

func TestSacctFormatMustNameEveryColumn(t *testing.T) {
	_, err := parse(rows, joblog.Options{SacctFormat: "JobID,JobName,Start,End,AllocTRES"})
	if err == nil || !strings.Contains(err.Error(), "5 columns are named, but the rows of f have 10") {
		t.Errorf("got %v", err)
	}
}

func TestWithoutAHeaderOnlyWhatTheValuesProveIsRead(t *testing.T) {
	got := describe(t, strings.Replace(rows, "x|y", "x", 1), joblog.Options{})
	for _, want := range []string{
		"7 default: budgeted 2x4[a100] cpus=16 at 9h0m0s+1h0m0s for 1h0m0s of 0s",
		"8_1 default: budgeted 1x3[t4] cpus=3 at 12h0m0s+0s for 15m0s",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got\n%sexpected %s", got, want)
		}
	}
}

func TestWithoutAHeaderASpreadsheetsCopyReadsTheSame(t *testing.T) {
	plain := strings.NewReplacer("x|y", "x", `"`, "").Replace(rows)
	saved := "Jobs;;;;;;;;;\n;;;;;;;;;\n" + strings.ReplaceAll(plain, "|", ";")
	if got, want := describe(t, saved, joblog.Options{}), describe(t, plain, joblog.Options{}); got != want {
		t.Errorf("got\n%sexpected\n%s", got, want)
	}
}

func TestLikelySlipsInAJobsFileArePointedOut(t *testing.T) {
	log, err := parse(strings.Join(trace.JobColumns, ",")+
		",resumeable\na,vision,,0,1,1,0,9,HP,no\nb,Vision,,0,1,1,0,9,HP,no\n", joblog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if said := strings.Join(log.Notes, " "); !strings.Contains(said, "ignored: resumeable.") ||
		!strings.Contains(said, "vision and Vision") {
		t.Errorf("it says %s", said)
	}
}

func TestTimesAreInTheZoneAndAJobIsSubmittedWhenEligible(t *testing.T) {
	oslo, _ := time.LoadLocation("Europe/Oslo")
	const overTheChangeOfClocks = `JobID|Submit|Eligible|Start|End|AllocTRES
1|2026-03-28T12:00:00|2026-03-29T01:00:00|2026-03-29T01:30:00|2026-03-29T03:30:00|gres/gpu=1
2|2026-03-29T03:00:00|Unknown|2026-03-29T03:00:00|Unknown|gres/gpu=1`
	const want = "2026-03-29\n1 default: budgeted 1x1[] cpus=0 at 0s+30m0s for 1h0m0s of 0s\n2 default: budgeted 1x1[] cpus=0 at 1h0m0s+0s for 30m0s of 0s\n"
	if got := describe(t, overTheChangeOfClocks, joblog.Options{Zone: oslo}); got != want {
		t.Errorf("got\n%sexpected\n%s", got, want)
	}
}

func TestAFileThatCannotBeUsedSaysWhy(t *testing.T) {
	lines := strings.SplitAfter(rows, "\n")
	for cause, body := range map[string]string{
		"Skipped 1 row (first on line 2): steps":  fields + "\n" + lines[1],
		"AccountingStorageTRES":                   fields + "\n" + lines[4],
		"the header lacks Start":                  "JobID|JobName|Elapsed|AllocTRES\n1|a|00:01:00|cpu=1\n",
		`line 2: JobID is "7,5"`:                  fields + "\n7,5" + rows[1:],
		`line 2: AllocTRES is "cpu=32,gres/gpu:a`: strings.Replace(sacct, "gres/gpu=8", "gres/gpu=all", 1),
		"2 columns could be AllocTRES":            strings.Replace(lines[0], "\n", "|gres/gpu=1,node=1\n", 1),
		"not clear which columns " +
			"are Submit, St": strings.Replace(lines[0], "|3600|", "|", 1), // they could be Submit, Eligible and Start
		"line 7: it is \"4 5\", expected 18":  swf + "4 5\n",
		"the header lacks qos, creation_time": "name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,1000\n",
		"is in no format that Ebb reads":      "Dear all,\n",
	} {
		if _, err := parse(body, joblog.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, expected %s", err, cause)
		}
	}
}

func TestAModelMatchesOnlyThePoolThatHasItAsAWord(t *testing.T) {
	pools := []work.Pool{"A100-SXM4-80GB", "H100", "H100-NVL", "V100-16GB", "V100-32GB"}
	for model, want := range map[string]work.Pool{
		"a100": pools[0], "h100": pools[1], "h100_nvl": pools[2], "a10": "", "v100": "",
	} {
		if got, _ := joblog.PoolFor(model, pools); got != want {
			t.Errorf("%s gives %q, expected %q", model, got, want)
		}
	}
}

// fuzz demands that whatever is kept can be written as a jobs file, and reads back from that file as the same jobs.
func fuzz(f *testing.F, seeds ...string) {
	fuzztest.Seed(f, seeds...)
	f.Fuzz(func(t *testing.T, body string) {
		log, err := parse(body, joblog.Options{})
		if fuzztest.Refused(t, err) || log.Format == joblog.Native {
			return
		}
		log.Split(func(work.Models) int { return 8 })
		var written bytes.Buffer
		if err := (&trace.Trace{Jobs: log.Jobs}).WriteJobs(&written); err != nil {
			t.Fatal(err)
		}
		again, err := parse(written.String(), joblog.Options{})
		if err != nil || again.Kept != log.Kept || len(again.Jobs) != len(log.Jobs) {
			t.Fatalf("%v in\n%s", err, &written)
		}
		if got, want := demand(again.Jobs), demand(log.Jobs); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q from\n%s", got, want, &written)
		}
	})
}

// demand lists what each job asks for and when, in an order that does not depend on the file's.
func demand(jobs []trace.Job) (list []string) {
	for _, j := range jobs {
		list = append(list, fmt.Sprint(j.Class, j.Workers, j.GPUs, j.CPUs, j.Submit, j.Duration, j.Estimate))
	}
	slices.Sort(list)
	return list
}

func FuzzSacct(f *testing.F)           { fuzz(f, sacct) }
func FuzzHeaderlessSacct(f *testing.F) { fuzz(f, rows) }
func FuzzSWF(f *testing.F)             { fuzz(f, swf) }
func FuzzPublicTraces(f *testing.F)    { fuzz(f, philly, openb) }
