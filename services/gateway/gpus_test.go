package gateway

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
)

func TestIdleJobsAreListedToThoseWhoMaySeeThem(t *testing.T) {
	s := newStage(t)
	s.commit(1, event.NodeJoined{Inventory: work.Inventory{Node: "n", Pool: "A100", Devices: make([]string, 3)}})
	report := &ebbv1.NodeReport{Inventory: &ebbv1.Inventory{Node: "n"}, Gpus: []*ebbv1.GpuReport{{}}}
	for i, job := range []struct {
		budget work.BudgetID
		quiet  time.Duration
	}{{speech, time.Hour}, {speech, time.Minute}, {vision, time.Hour}} {
		id, worker := work.AttemptID{Job: work.JobID(i + 1), Number: 1}, work.Resources{GPUs: unit.GPU}
		s.commit(1,
			event.JobSubmitted{
				Job: id.Job, Home: "A100",
				Spec: work.Spec{Shape: work.Shape{Budget: job.budget, Class: work.Spot, Workers: 1, Worker: worker}},
			},
			event.AttemptPlaced{Attempt: id, Slots: []work.Slot{{Node: "n", Devices: []int{i}, Resources: worker}}},
			event.AttemptStarted{Attempt: id, At: noon.Add(time.Minute)})
		use := &ebbv1.GpuUse{Load: &ebbv1.GpuLoad{}, QuietDuration: durationpb.New(job.quiet)}
		report.Workers = append(report.Workers, &ebbv1.WorkerReport{Attempt: codec.EncodeAttemptID(id), GpuUse: use})
	}
	conn, _ := natstest.Start(t)
	must(0, s.gpuLoad.Follow(t.Context(), natsadapter.Bus(conn)))
	must(0, gpuload.Publish(natsadapter.Bus(conn), report))

	idle := func(user, query string) []string {
		var page ebbv1.ListJobsResponse
		must(0,
			protojson.Unmarshal([]byte(strings.TrimPrefix(ask(t, http.DefaultClient, http.MethodGet,
				s.url+"/v1/jobs?idle=true"+query, user, ""), "200 [] ")), &page))
		return append(codec.Each(page.GetJobs(), (*ebbv1.Job).GetId), "next:"+page.GetNextPageToken())
	}
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(time.Millisecond); len(idle("admin", "")) == 1 &&
		time.Now().Before(deadline); {
		<-ticks
	}
	got := slices.Concat(idle("admin", ""), idle("sam", ""), idle("admin", "&page_size=1"),
		idle("admin", "&page_token=2"))
	if want := "3 1 next: 1 next: 3 next:2 1 next:"; strings.Join(got, " ") != want {
		t.Errorf("the pages are %q, want %q", got, want)
	}
}
