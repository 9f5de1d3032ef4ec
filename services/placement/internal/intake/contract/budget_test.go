package contract_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

const tree = `budgets:
  - name: vision
    members: [vic]
    managers: [mia]
    hp_limit: 2
    gpu_limit: 4
    max_time: 2h
    classes: [hp, budgeted]
    children:
      - {name: robots, members: [ada, bob], hp_limit: 2, gpu_limit: 6, max_time: 1d, classes: [hp, budgeted, spot]}
      - {name: cars, max_time: 1h}
  - {name: open, children: [{name: closed, members: [bob]}]}`

func TestABudgetsRulesHoldDownItsLineage(t *testing.T) {
	c, err := clusterfile.Parse([]byte(tree))
	if err != nil {
		t.Fatal(err)
	}
	c.Budgets = c.Budgets.Identify(nil, 0)
	s := cluster.New()
	if err := event.ApplyAll(s, time.Unix(1e9, 0), []event.Event{
		event.ConfigApplied{Revision: 1, Config: c},
		event.NodeJoined{
			Inventory: work.Inventory{
				Node: "n1", Pool: "A100", Devices: make([]string, 8), CPUs: 8 * unit.CPU, Memory: 1 << 30,
			},
		},
	}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		request work.Request
		want    string
	}{
		{work.Request{User: "ada"}, "vision/robots, limit 2h0m0s, protected 2h0m0s, priority 0"},
		{
			work.Request{User: "ada", TimeLimit: time.Hour, Priority: -1000},
			"limit 1h0m0s, protected 1h0m0s, priority -1000",
		},
		{work.Request{User: "vic", Budget: "vision/robots"}, "vision/robots, "},
		{work.Request{User: "mia", Budget: "vision/cars"}, "vision/cars, limit 1h0m0s"},
		{work.Request{User: "bob", Budget: "open"}, "open, limit 0s, protected 8h0m0s"},

		{work.Request{User: "eve", Budget: "open"}, "eve is not a member of any budget"},
		{work.Request{User: "bob"}, "budget is missing, expected one of vision/robots, open, open/closed"},
		{work.Request{User: "ada", Budget: "vision"}, "ada is not a member of budget vision;"},
		{work.Request{User: "ada", Budget: "vision/cars"}, "ada is not a member of budget vision/cars"},
		{work.Request{User: "admin", Budget: "open/closed"}, "admin is not a member of any budget"},
		{work.Request{User: "ada", TimeLimit: 3 * time.Hour}, "the max_time of budget vision is 2h"},
		{work.Request{User: "ada", Class: work.Spot}, "class is spot, but budget vision allows only hp, budgeted"},
		{
			work.Request{User: "ada", MinRuntime: new(time.Duration)},
			"class is unallocated, but budget vision/robots allows only",
		},
		{work.Request{User: "ada", TotalGPUs: new(5 * unit.GPU)}, "the gpu_limit of budget vision is 4"},
		{
			work.Request{User: "ada", Class: work.HP, TotalGPUs: new(3 * unit.GPU)},
			"the hp_limit of budget vision/robots is 2",
		},
		{work.Request{User: "ada", Priority: 1001}, "priority is 1001, expected -1000 to 1000"},
	} {
		c.request.Command = []string{"true"}
		spec, _, err := contract.Draw(s, c.request)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s, limit %s, protected %s, priority %d",
				s.Budgets.ByID(spec.Budget).Path, spec.TimeLimit, spec.Protection, spec.Priority)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf(" got: %s\nwant: %s", got, c.want)
		}
	}
}
