package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/up"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func TestREST(t *testing.T) {
	c := newCluster(t).start()
	admin := c.token("admin")

	for token, want := range map[string]int{
		"": http.StatusUnauthorized, "ebb_guess": http.StatusUnauthorized, c.token("node"): http.StatusForbidden,
	} {
		for _, path := range []string{"/v1/jobs", "/v1/events"} {
			if code, body := c.request(http.MethodGet, path, token, ""); code != want {
				t.Errorf("%s with token %.6q: %d %s, want %d", path, token, code, body, want)
			}
		}
	}

	const ok = `"command":["true"]`
	for request, want := range map[string]string{
		`POST /v1/jobs {`:                                                 "the body is not JSON at byte 1",
		`POST /v1/jobs []`:                                                "the body is not a JSON object",
		`POST /v1/jobs {}`:                                                "command is empty, expected a program",
		`POST /v1/jobs {"command":"true"}`:                                `command is a string, expected a list, each item a string`,
		`POST /v1/jobs {"gpu":1,` + ok + `}`:                              `"gpu" is not a field, expected one of: budget, class, gpus,`,
		`POST /v1/jobs {"class":"spot",` + ok + `}`:                       `class is "spot", expected one of CLASS_HP, CLASS_BUDGETED`,
		`POST /v1/jobs {"class":259,` + ok + `}`:                          "class is 259, expected CLASS_HP",
		`POST /v1/jobs {"guarantee":"1h",` + ok + `}`:                     `guarantee is "1h", expected seconds in a string`,
		`POST /v1/jobs {"guarantee":"3600s",` + ok + `}`:                  "guarantee is for spot jobs, but class is budgeted",
		`POST /v1/jobs {"gpus_per_worker":-1,` + ok + `}`:                 "gpus_per_worker is -1, expected 0, or a number",
		`POST /v1/jobs {"gpus_per_worker":"NaN",` + ok + `}`:              "gpus_per_worker is NaN, expected",
		`POST /v1/jobs {"gpus_per_worker":1.5,` + ok + `}`:                "gpus_per_worker is 1.5, expected a whole number or a fraction of one GPU",
		`POST /v1/jobs {"gpus":3,"workers":2,` + ok + `}`:                 "gpus is 3, expected a number that 2 workers can share equally",
		`POST /v1/jobs {"workers":0,` + ok + `}`:                          "workers is 0, expected 1 to 4096",
		`POST /v1/jobs {"gpus":1e9,"workers":4294967295,` + ok + `}`:      "workers is 4294967295, expected 1 to 4096",
		`POST /v1/jobs {"time_limit":"-1s",` + ok + `}`:                   "time_limit is -1s, expected 0s to",
		`POST /v1/jobs {"memory_bytes":"-1",` + ok + `}`:                  "memory_bytes is -1, expected 0 to",
		`POST /v1/jobs {"budget":"nobody",` + ok + `}`:                    `budget is "nobody", expected one of default`,
		`POST /v1/jobs {"name":"\u001b[2J",` + ok + `}`:                   "no control characters",
		`POST /v1/jobs {"name":"` + strings.Repeat("x", 2<<20) + `"}`:     "the body is too large",
		`POST /v1/config:apply {"document":"policy: 1"}`:                  `line 1: policy is "1", expected`,
		`POST /v1/nodes/n:drain {"begin_after":"-5s"}`:                    "begin_after is -5s, expected 0s to",
		`POST /v1/nodes/n:drain {"deadline_time":"9999-01-01T00:00:00Z"}`: "deadline_time is in the year 9999, expected 1970 to 2199",
		`POST /v1/tokens {"user":"n1","role":"ROLE_NODE"}`:                "role is ROLE_NODE, expected ROLE_NODE for a node, ROLE_BRIDGE for a bridge, or another role for a user",
		`GET /v1/jobs/first `:                                             `id is "first", expected a job's id`,
		`GET /v1/jobs?page_size=many `:                                    `page_size is "many", expected a whole number`,
		`GET /v1/jobs?state=STATE_QUEUED `:                                `"state" is not a field, expected one of: page_size, page_token, states`,
	} {
		parts := strings.SplitN(request, " ", 3)
		code, body := c.request(parts[0], parts[1], admin, parts[2])
		var answer struct{ Message string }
		if err := json.Unmarshal([]byte(body), &answer); err != nil || code != http.StatusBadRequest ||
			!strings.Contains(answer.Message, want) {
			t.Errorf("%.80s\n got: %d %s\nwant: %s", request, code, body, want)
		}
	}
	if _, stderr, code := c.try("events", "-f", "--after", "1000000"); code != 2 ||
		!strings.Contains(stderr, "the end of the log") {
		t.Errorf("following from beyond the end of the log exited with %d: %s", code, stderr)
	}
	for _, logged := range c.events() {
		if e := logged.GetEvent(); e.GetJobSubmitted() != nil || e.GetConfigApplied().GetRevision() > 1 {
			t.Errorf("a refused request led to %v", e)
		}
	}

	const submit = `{"budget":"default","class":"CLASS_SPOT","gpus_per_worker":4,"workers":1,"guarantee":"3600s","command":["sleep","600"],"request_id":"r"}`
	for range 2 {
		code, body := c.request(http.MethodPost, "/v1/jobs", admin, submit)
		if code != http.StatusOK || decode[ebbv1.Job](t, body).GetId() != "1" ||
			!strings.Contains(body, `"no_requeue"`) || strings.Contains(body, "charge_micros") {
			t.Fatalf("%d %s", code, body)
		}
	}
	if code, body := c.request(http.MethodPost, "/v1/jobs/1:cancel", admin, ""); code != http.StatusOK {
		t.Errorf("%d %s", code, body)
	}
	if _, body := c.request(http.MethodGet, "/v1/jobs/1:wait", admin, ""); decode[ebbv1.Job](t, body).GetState() != ebbv1.State_STATE_CANCELLED {
		t.Errorf("the job is %s", body)
	}
	if code, body := c.request(http.MethodGet, "/v1/jobs/2", admin, ""); code != http.StatusNotFound {
		t.Errorf("%d %s", code, body)
	}
	if log := c.ebb("events", "-o", "json") + c.up.said(); strings.Contains(log, admin) {
		t.Error("the admin token is in a log")
	}
}

func TestJobsThatHaveLeftMemoryComeFromTheLedgerUnchanged(t *testing.T) {
	c := newCluster(t)
	ready := make(chan client.Local, 1)
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := up.Run(ctx, up.Options{
			DataDir: c.path("data"), Listen: "127.0.0.1:0", Node: &agent.Options{FakeGPUs: new(4)}, RecentJobs: 1,
			Logger: natstest.Logger(t), Ready: func(local client.Local) { ready <- local },
		}); err != nil {
			panic(err)
		}
	})
	c.url = (<-ready).Server
	api := c.dial()

	var newestFirst []*ebbv1.Job
	for _, command := range []string{"false", "true", "false", "true", "true"} {
		id := must(api.SubmitJob(ctx, &ebbv1.SubmitJobRequest{
			Class: ebbv1.Class_CLASS_SPOT, Command: []string{command},
		})).GetId()
		must(api.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: id}))
		c.rated(id)
		newestFirst = append([]*ebbv1.Job{c.job(id)}, newestFirst...)
	}
	eventually(t, "the ledger is up", func() bool {
		_, err := api.GetUsage(ctx, &ebbv1.GetUsageRequest{})
		return err == nil
	})
	follow := func(request *ebbv1.ListJobsRequest) (jobs []*ebbv1.Job) {
		for {
			page := must(api.ListJobs(ctx, request))
			jobs, request.PageToken = append(jobs, page.GetJobs()...), page.GetNextPageToken()
			if request.GetPageToken() == "" {
				return jobs
			}
		}
	}
	list := func(states ...ebbv1.State) []*ebbv1.Job {
		return follow(&ebbv1.ListJobsRequest{PageSize: 1, States: states})
	}
	failed := []*ebbv1.Job{newestFirst[2], newestFirst[4]}
	if diff := cmp.Diff(newestFirst, list(), protocmp.Transform()) +
		cmp.Diff(failed, list(ebbv1.State_STATE_FAILED), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	since := follow(&ebbv1.ListJobsRequest{PageSize: 1, SinceTime: newestFirst[2].GetEndTime()})
	named := follow(&ebbv1.ListJobsRequest{PageSize: 1, Ids: []string{"1", "99", "3", "1", "2_0"}})
	if diff := cmp.Diff(newestFirst[:3], since, protocmp.Transform()) +
		cmp.Diff(failed, named, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}

	id := must(api.SubmitJob(ctx, &ebbv1.SubmitJobRequest{Array: "2-6:2", Command: []string{"true"}})).GetId()
	array := must(api.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: id}))
	after := []*ebbv1.Dependency{{JobId: "1", Condition: ebbv1.Condition_CONDITION_FAILED}, {JobId: id}}
	last := must(api.SubmitJob(ctx, &ebbv1.SubmitJobRequest{Dependencies: after, Command: []string{"true"}})).GetId()
	if job := must(api.WaitJob(ctx, &ebbv1.WaitJobRequest{Id: last})); job.GetState() != ebbv1.State_STATE_SUCCEEDED {
		t.Errorf("a job that depends on old ones ends as %v", job)
	}
	if jobs := list(); len(jobs) != len(newestFirst)+2 || !cmp.Equal(array, jobs[1], protocmp.Transform()) {
		t.Errorf("the array was %v, but the list is %v", array, jobs)
	}
	if job := c.job(id + "_4"); !cmp.Equal(job.GetCommand(), array.GetCommand()) {
		t.Errorf("an old job of an array is %v", job)
	}
}
