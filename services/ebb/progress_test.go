package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestReportsOutliveAnAgentAndSayWhatAnEvictionCost(t *testing.T) {
	c := newCluster(t).start()
	flags := append(asOurselves(), "--fake-gpus", "8")
	agent := c.joinFar(flags...)
	job := c.submit("--class unallocated --workers 2 --gpus-per-worker 4 --node-label node=far", `
		trap 'touch "$EBB_CHECKPOINT_FILE"; exit' TERM
		echo "$EBB_CHECKPOINT_FILE" > file.$EBB_ATTEMPT.$EBB_RANK
		await away
		[ $EBB_ATTEMPT = 2 ] && exit
		"$EBB_BIN" report working && "$EBB_BIN" report checkpoint && echo done > reported.$EBB_RANK
		await never`)
	c.awaitState(job, ebbv1.State_STATE_RUNNING)

	agent.end(syscall.SIGKILL)
	c.write("away", "")
	eventually(t, "both ranks report with no agent", func() bool {
		return c.read("reported.0") != "" && c.read("reported.1") != ""
	})
	c.joinFar(flags...)
	eventually(t, "the reports arrive", func() bool {
		a := c.job(job).GetAttempts()[0]
		return a.GetCheckpointTime() != nil && a.GetRestart() != nil
	})

	c.ebb("wait", c.submit("--class hp --gpus 8 --node-label node=far", "true"))
	c.ebb("wait", job)
	told := c.ebb("job", job) + "\n" + c.ebb("audit", "story", job)
	for _, want := range []string{
		`Checkpoint .* ago\), in attempt 1`, `Restart .* from start to working, in attempt 1`, `1 evicted: .* nothing `,
		`reported that it was working`, `checkpoint during its notice period, so it lost no work`,
	} {
		if !regexp.MustCompile(strings.ReplaceAll(want, " ", `\s+`)).MatchString(strings.Join(strings.Fields(told),
			"  ")) {
			t.Errorf("nothing matches %q in\n%s", want, told)
		}
	}

	file, checkpoints := strings.TrimSpace(c.read("file.1.0")), 0
	for _, e := range c.events() {
		if e.GetEvent().GetAttemptCheckpointed() != nil {
			checkpoints++
		}
		told += fmt.Sprint(e)
	}
	if checkpoints != 2 {
		t.Errorf("the log has %d checkpoints, want one for both ranks and one on the notice", checkpoints)
	}
	if strings.Contains(told+c.up.said()+agent.said(), filepath.Base(file)) {
		t.Error("the name of the file is recorded")
	}
	eventually(t, "the attempt's files are gone", func() bool {
		_, err := os.Stat(filepath.Dir(file))
		return err != nil
	})
	if _, said, code := c.try("report", "checkpoint"); code != 2 || !strings.Contains(said, "only inside a job") {
		t.Errorf("outside a job it says %q, with code %d", said, code)
	}
	c.env = append(c.env, "EBB_CHECKPOINT_FILE="+file)
	if _, said, code := c.try("report", "checkpoint"); code != 1 || !strings.Contains(said, "may have ended") ||
		strings.Contains(said, file) {
		t.Errorf("after the attempt it says %q, with code %d", said, code)
	}
	c.ebb("audit", "verify")
}
