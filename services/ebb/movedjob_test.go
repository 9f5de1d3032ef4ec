package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const twoTeams = `
budgets:
  - {name: vision, share: 1, members: [ada, vic, admin], hp_limit: 4}
  - {name: speech, share: 1, members: [ada, sam], hp_limit: 4}
prices:
  currency: EUR
  rates: [{class: budgeted, per_gpu_hour: 3600}, {class: spot, per_gpu_hour: 1.80}]
`

// startTwoTeams starts a cluster in which vic is in vision, sam is in speech, and ada is in both. It returns their
// tokens.
func startTwoTeams(t *testing.T) (c *cluster, ada, vic, sam string) {
	c = newCluster(t)
	c.start("--config", c.write("cluster.yaml", twoTeams))
	token := func(user string) string { return c.ebb("token", "create", "--user", user) }
	return c, token("ada"), token("vic"), token("sam")
}

// runAndMove runs a job's first attempt under vision, and its second under speech.
func (c *cluster) runAndMove(token string) (id string) {
	id = c.submit("--token "+token+" --budget vision --gpus 1 --retries 1 --retry-backoff 1s",
		`echo "printed by attempt $EBB_ATTEMPT"; await held; [ $EBB_ATTEMPT = 2 ]`)
	eventually(c.t, "the first attempt prints", func() bool { return c.ebb("logs", id) != "" })
	c.ebb("hold", "--token", token, id)
	c.write("held", "")
	c.rated(id)
	c.ebb("update", "--token", token, id, "--budget", "speech")
	c.ebb("release", "--token", token, id)
	c.ebb("wait", id)
	c.rated(id)
	return id
}

// mentions checks a text for some words. A word that begins with ! must be absent.
func mentions(t *testing.T, what, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			t.Errorf("%s: %q should be absent: %v, in\n%s", what, word, absent, text)
		}
	}
}

func TestAJobsPastStaysWithTheBudgetThatItHadThen(t *testing.T) {
	c, ada, vic, sam := startTwoTeams(t)
	id := c.runAndMove(ada)
	get := func(path, token string) string {
		_, body := c.request(http.MethodGet, path, token, "")
		return strings.ReplaceAll(body, " ", "")
	}
	const first, second = `"number":1`, `"number":2`

	var submittedAt uint64
	for _, logged := range c.events() {
		if logged.GetEvent().GetJobSubmitted() != nil {
			submittedAt = logged.GetPosition()
		}
	}
	resumed := fmt.Sprint("/v1/events?after_position=", submittedAt, "&")
	for _, events := range []string{"/v1/events:list?page_size=1000&", "/v1/events?", resumed} {
		underVision := []string{"job_paused", "charge_posted", first, "!" + second, "!job_resumed"}
		underSpeech := []string{"job_resumed", "charge_posted", second, "!job_submitted", "!job_paused"}
		mentions(t, events+" as vic", get(events, vic), underVision...)
		mentions(t, events+" of vision", get(events+"budget=vision", c.token("admin")), underVision...)
		mentions(t, events+" as sam", get(events, sam), underSpeech...)
		mentions(t, events+" of speech", get(events+"budget=speech", c.token("admin")), underSpeech...)
		const ofAttempts = "types=attempt_placed&types=attempt_ended&types=attempt_rated"
		mentions(t, events+" of attempts, as sam", get(events+ofAttempts, sam), second, "!"+first)
	}

	for _, path := range []string{"/v1/jobs/" + id, "/v1/jobs/" + id + ":wait", "/v1/jobs"} {
		mentions(t, path+" as ada", get(path, ada), "OUTCOME_FAILED", "OUTCOME_SUCCEEDED")
		mentions(t, path+" as sam", get(path, sam), "!OUTCOME_FAILED", "OUTCOME_SUCCEEDED")
	}
	mentions(t, "ada's story", c.ebb("audit", "story", "--token", ada, id), " vision", "Charge 1.1.1", "Attempt 1.2")
	mentions(t, "sam's story", c.ebb("audit", "story", "--token", sam, id), "! vision", "!1.1", "Attempt 1.2")
	if code, body := c.request(http.MethodGet, "/v1/stories/"+id+".1", sam, ""); code != http.StatusForbidden {
		t.Errorf("sam's story of the first attempt: %d %s", code, body)
	}

	visitor := c.visitorWith(sam)
	visitor.sees("/console/jobs/"+id, http.StatusOK, "attempt-2", "printed by attempt 2", "!attempt-1")
	visitor.sees("/console/jobs/"+id+"?attempt=1", http.StatusForbidden, "!printed by attempt 1")
	visitor.sees("/console/events?topic=all", http.StatusOK, "attempt 1.2", "!attempt 1.1", "!charge 1.1.1")
}

func TestAMemberLearnsOnlyTheIDOfAnotherTeamsJob(t *testing.T) {
	c, ada, vic, sam := startTwoTeams(t)
	victim := c.submit("--token "+vic+" --class spot --gpus 3", "await done")
	eventually(t, "the victim runs", func() bool { return strings.Contains(c.ebb("job", victim), "running") })
	evictor := c.submit("--token "+sam+" --class hp --gpus 4", "true")
	c.ebb("wait", evictor)
	c.write("done", "")

	story := func(token, id string) string { return c.ebb("audit", "story", "--token", token, id) }
	mentions(t, "the victim's story", story(vic, victim), "for job "+evictor+".", "!speech", "!hp,", "!(")
	mentions(t, "the evictor's story", story(sam, evictor), "evicting attempt 1.1",
		"! vision", "!3 GPUs", "!cost of", "!total cost")
	mentions(t, "the story for both teams", story(ada, evictor), "spot, 3 GPUs, of vic in vision",
		"The total cost of this choice")

	holds := []string{"events", "--type", "hold_placed", "-o", "json"}
	mentions(t, "the evictor's hold", c.ebb(append(holds, "--token", sam)...), `"cost_micros":"0"`)
	mentions(t, "the hold for an admin", c.ebb(holds...), "cost_micros", `!"cost_micros":"0"`)

	// The sum of the GPUs ahead would give away the size of a job that is too far ahead to be listed.
	c.submit("--token "+sam+" --class hp --gpus 4", "await end")
	for range 5 {
		c.submit("--token "+vic+" --class hp --gpus 1", "true")
	}
	c.submit("--token "+sam+" --gpus 3", "true")
	last := c.submit("--token "+vic+" --class unallocated --gpus 1", "true")
	mentions(t, "the place for an admin", c.ebb("why", last), "7 of 7", "that ask for 8 GPUs")
	mentions(t, "the place for a member", c.ebb("why", "--token", vic, last), "7 of 7", "!that ask for")
	c.write("end", "")
}
