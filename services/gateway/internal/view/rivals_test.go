package view

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

func TestAColleagueWhoHasYetToSubmitIsARival(t *testing.T) {
	nested, err := clusterfile.Parse([]byte(
		"budgets: [{name: lab, members: [vic], children: [{name: a, members: [ada, bob]}]}, {name: b}]"))
	if err != nil {
		t.Fatal(err)
	}
	lab, a, b := &nested.Budgets[0], &nested.Budgets[1], &nested.Budgets[2]
	lab.ID, a.ID, a.Parent, b.ID = 5, 1, 5, 3
	for _, c := range []struct {
		view *View
		want []*ebbv1.Rival
	}{
		{busyNode(t), []*ebbv1.Rival{{Budget: "b", Waiting: true}, {Budget: "a", User: "bob"}, {Budget: "idle"}}},
		{ // A member of a parent may charge either budget.
			busyNode(t, event.ConfigApplied{Revision: 2, Config: nested}),
			[]*ebbv1.Rival{
				{Budget: "b", Waiting: true},
				{Budget: "lab/a", User: "bob"},
				{Budget: "lab/a", User: "vic"},
				{Budget: "lab", User: "vic"},
			},
		},
	} {
		got := c.view.Jobs.Exposure(admin, 1, noon.Add(time.Minute)).GetRivals()
		if diff := cmp.Diff(c.want, got, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestARivalIsNamedOnlyToThoseWhoMaySeeTheirWork(t *testing.T) {
	nested, err := clusterfile.Parse([]byte(
		"budgets: [{name: lab, members: [val, vic], children: [{name: a, members: [ada]}]}, {name: b}]"))
	if err != nil {
		t.Fatal(err)
	}
	lab, a, b := &nested.Budgets[0], &nested.Budgets[1], &nested.Budgets[2]
	lab.ID, a.ID, a.Parent, b.ID = 5, 1, 5, 3
	ada := authz.Caller{Name: "ada", Role: event.RoleMember}
	v := busyNode(t, event.ConfigApplied{Revision: 2, Config: nested})
	got := v.Jobs.Exposure(ada, 1, noon.Add(time.Minute)).GetRivals()
	want := []*ebbv1.Rival{
		{Budget: "b", Waiting: true}, {Budget: "lab/a", User: "val"}, {Budget: "lab/a", User: "vic"}, {Budget: "lab"},
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}
