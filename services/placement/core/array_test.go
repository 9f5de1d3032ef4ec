package core_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

func TestTheLargestArrayFitsInOneCommit(t *testing.T) {
	const commitLimit = 8 << 20
	now, c := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), core.New()
	c.Lead(now)
	node := work.Inventory{
		Node: "n", AgentID: "a", Pool: "A100", Devices: []string{"GPU-0"}, CPUs: unit.CPU, Memory: unit.GiB,
	}
	fits := func(what string, err error) {
		events, size := c.Take(), 0
		for _, e := range events {
			size += proto.Size(codec.EncodeEvent(e))
		}
		t.Logf("%s: %d events, %d bytes", what, len(events), size)
		if err != nil || size > commitLimit/2 {
			t.Fatalf("%s takes %d bytes: %v", what, size, err)
		}
	}
	_, err := c.Heartbeat(now, core.Report{Inventory: node})
	fits("joining", err)
	r := work.Request{
		ID: "x", User: "ada", Command: []string{strings.Repeat("x", 64<<10)},
		Array: work.Array{Indexes: "1-10000", Limit: 20},
	}
	id, err := c.Submit(now, r)
	fits("submitting", err)
	if again, err := c.Submit(now, r); again != id || err != nil || c.State().LiveJobs() != work.MaxArrayJobs {
		t.Fatalf("the same request gives %d, %v, and there are %d jobs", again, err, c.State().LiveJobs())
	}
	rename := work.Change{Fields: []work.Field{work.FieldName}, To: work.Request{Name: strings.Repeat("x", 256)}}
	fits("renaming", c.Update(now, work.Target{Job: id, Whole: true}, rename, "ada"))
	fits("cancelling", c.CancelArray(now, id, "ada"))
	if c.State().LiveJobs() != 0 {
		t.Errorf("%d jobs are left", c.State().LiveJobs())
	}
}
