package trace_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	placedNodes = "node_name,gpu_model,gpu_capacity_num,cpu_num,labels,rack,domain,nvlink_island\nn0,A100,4,8,net=ib|disk=ssd,r1,d1,2\n"
	placedJobs  = "job_name,organization,cpu_request,gpu_request,submit_time,duration,job_type,worker_num,min_workers,gpu_model,node_labels,within,prefer,nvlink\n" +
		`a,o,0,2,0,60,HP,16,4,"H100, A100",net=ib,Domain,rack,yes` + "\n"
)

func TestPlacementColumnsAreReadAndWritten(t *testing.T) {
	w, err := read(t, placedNodes, placedJobs)
	if err != nil {
		t.Fatal(err)
	}
	if want := (work.Traits{
		Labels: "disk=ssd,net=ib", Rack: "r1", Domain: "d1", Islands: work.Islands{{0, 1}, {2, 3}},
	}); !w.Nodes[0].SameTraits(want) {
		t.Errorf("got %+v, expected %+v", w.Nodes[0].Traits, want)
	}
	want := work.Constraints{Models: "A100,H100", Labels: "net=ib", Within: work.Domain, Prefer: work.Rack}
	if j := w.Jobs[0]; j.Constraints != want || !j.NVLink || j.MinWorkers != 4 {
		t.Errorf("got %+v", j)
	}
	var nodesText, jobsText bytes.Buffer
	if err := errors.Join(w.WriteNodes(&nodesText), w.WriteJobs(&jobsText)); err != nil {
		t.Fatal(err)
	}
	if again, err := read(t, nodesText.String(), jobsText.String()); err != nil || !reflect.DeepEqual(again, w) {
		t.Errorf("got %+v, %v; expected %+v", again, err, w)
	}
}

func TestBadPlacementCellsAreNamed(t *testing.T) {
	for want, mistake := range map[string]*strings.Replacer{
		`labels has "disk", expected KEY=VALUE`:                     strings.NewReplacer("disk=ssd", "disk"),
		`rack is "r 1", expected up to 63`:                          strings.NewReplacer("r1", "r 1"),
		`within is "row", expected rack or domain`:                  strings.NewReplacer("Domain", "row"),
		`min_workers is "17", expected a whole number from 1 to 16`: strings.NewReplacer("16,4", "16,17"),
	} {
		if _, err := read(t, mistake.Replace(placedNodes), mistake.Replace(placedJobs)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, expected %s", err, want)
		}
	}
}
