package fairshare_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

// The same cases run every time. To try others: go test -rapid.seed=N -rapid.checks=5000
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500"),
		flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A pool has one GPU, which users take in turn. They are named budget:user, or by the budget alone.
type pool struct {
	t     rapid.TB
	state *cluster.State
	now   time.Time
}

func newPool(t rapid.TB, budgets string) *pool {
	c, err := clusterfile.Parse([]byte("{fair_share: {window: 90d}, budgets: " + budgets + "}"))
	if err != nil {
		t.Fatal(err)
	}
	c.Budgets = c.Budgets.Identify(nil, 0)
	p := &pool{t, cluster.New(), time.Unix(1e9, 0)}
	p.apply(event.ConfigApplied{Revision: 1, Config: c},
		event.NodeJoined{Inventory: work.Inventory{Node: "n", Pool: "A100", Devices: make([]string, 1)}})
	return p
}

func (p *pool) apply(events ...event.Event) {
	if err := event.ApplyAll(p.state, p.now, events); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pool) find(who string) (*cluster.Budget, string) {
	path, user, _ := strings.Cut(who, ":")
	return p.state.Budgets.ByPath(path), cmp.Or(user, "ada")
}

func (p *pool) start(who string, class work.Class, protection time.Duration) work.AttemptID {
	b, user := p.find(who)
	id, worker := work.AttemptID{Job: p.state.LastJob + 1, Number: 1}, work.Resources{GPUs: unit.GPU}
	shape := work.Shape{Budget: b.ID, Class: class, Workers: 1, Worker: worker, Protection: protection}
	p.apply(
		event.JobSubmitted{Job: id.Job, Home: "A100", Spec: work.Spec{Shape: shape, User: user}},
		event.AttemptPlaced{Attempt: id, Slots: []work.Slot{{Node: "n", Devices: []int{0}, Resources: worker}}},
		event.AttemptStarted{Attempt: id, At: p.now})
	return id
}

func (p *pool) run(who string, class work.Class, d time.Duration) {
	id := p.start(who, class, 0)
	p.now = p.now.Add(d)
	p.apply(event.AttemptEnded{Run: work.Run{Attempt: id, Outcome: work.Succeeded}},
		event.JobEnded{Job: id.Job, Ending: work.JobSucceeded})
}

type usage map[string]time.Duration

func (p *pool) use(all usage) *pool {
	for who, d := range all {
		p.run(who, work.Budgeted, d)
	}
	return p
}

// places returns a way to look users up in the standings as they are now.
func (p *pool) places() func(who string) fairshare.Place {
	tree := fairshare.Of(p.state, p.state.Pool("A100"), p.now)
	return func(who string) fairshare.Place { return tree.PlaceFor(p.find(who)) }
}

// expect checks an order such as "a < b = c", between every two of its users.
func (p *pool) expect(order string) {
	p.t.Helper()
	at, ranks := p.places(), strings.Split(order, " < ")
	for i := range ranks {
		for j := range ranks {
			for x := range strings.SplitSeq(ranks[i], " = ") {
				for y := range strings.SplitSeq(ranks[j], " = ") {
					if got := at(x).Compare(at(y)); got != cmp.Compare(i, j) {
						p.t.Errorf("%s compares with %s as %d, expected %s", x, y, got, order)
					}
				}
			}
		}
	}
}

func TestAllUnderABetterParentGoFirst(t *testing.T) {
	newPool(t, `[
		{name: A, share: 40, children: [{name: AA, share: 30}, {name: AB, share: 10}]},
		{name: B, share: 60, children: [{name: BA, share: 25}, {name: BB, share: 35}]},
		{name: C, share: 0}]`).
		use(usage{"A/AA": 20 * time.Hour, "A/AB": 25 * time.Hour, "B/BA": 25 * time.Hour, "C": 30 * time.Hour}).
		expect("B/BB < B/BA < A/AA < A/AB < C")
}

func TestOrder(t *testing.T) {
	const h, pair = time.Hour, "[{name: a}, {name: b}]"
	for name, c := range map[string]struct {
		budgets string
		usage   usage
		order   string
	}{
		"no usage is best, whatever the share": {
			"[{name: a, share: 0.001}, {name: b, share: 1000}, {name: c}]", usage{"b": time.Millisecond}, "a = c < b",
		},
		"no share is worst, even unused": {
			"[{name: a, share: 0}, {name: b, share: 0.001}]", usage{"b": 1000 * h}, "b < a",
		},
		"a pool's share replaces the usual": {
			"[{name: a, pool_shares: {A100: 3}}, {name: b, share: 2}]", usage{"a": h, "b": h}, "a < b",
		},
		"colleagues are equal": {
			pair, usage{"a:x": h, "a:y": h, "a:z": 2 * h, "b": 5 * h}, "a:new < a:x = a:y < a:z < b",
		},
		"more users gain a team nothing": {
			pair, usage{"a:x": h, "a:y": h, "a:z": h, "b": 2 * h}, "b < a:new < a:x",
		},
		"a millisecond decides": {pair, usage{"a": 1000*h + time.Millisecond, "b": 1000 * h}, "b < a"},
		"ties that floats would break": {
			"[{name: a, share: 0.1}, {name: b, share: 0.3}, {name: c, share: 0.7}, {name: d, share: 1.1}]",
			usage{"a": 7 * h, "b": 21 * h, "c": 49 * h, "d": 77 * h},
			"a = b = c = d",
		},
		"under tied parents the children decide": {
			"[{name: a, children: [{name: x}, {name: y, share: 2}]}, {name: b, share: 7, children: [{name: x, share: 0.1}, {name: y, share: 0.2}]}]",
			usage{"a/x": 2 * h, "a/y": h, "b/x": 14 * h, "b/y": 7 * h},
			"a/y = b/y < a/x = b/x",
		},
	} {
		t.Run(name, func(t *testing.T) { newPool(t, c.budgets).use(c.usage).expect(c.order) })
	}
}

func TestUsageIsBudgetTimeHeldOrPromisedWithinTheWindow(t *testing.T) {
	p := newPool(t, "[{name: old}, {name: spot}, {name: free}, {name: hp}, {name: done}, {name: running}]")
	p.run("old", work.Budgeted, time.Hour)
	p.run("spot", work.Spot, 45*unit.Day)
	p.run("free", work.Unallocated, 45*unit.Day)
	p.run("hp", work.HP, time.Hour)
	p.run("done", work.Budgeted, 2*time.Hour)
	p.start("running", work.Budgeted, 2*time.Hour)
	p.now = p.now.Add(time.Minute)
	p.expect("old = spot = free < hp < done = running")
}

func TestDisplaces(t *testing.T) {
	const h = time.Hour
	const budgets = "[{name: a}, {name: b}, {name: c}, {name: none, share: 0}, {name: nil, share: 0}, {name: p, children: [{name: q}]}]"
	for name, c := range map[string]struct {
		usage          usage
		waiter, victim string
		want           bool
	}{
		"a team over its share":               {usage{"a": h, "b": 2 * h}, "a", "b", true},
		"not a team within its share":         {usage{"b": h, "c": 3 * h}, "a", "b", false},
		"not a team that stands as well":      {usage{"a": h, "b": h}, "a", "b", false},
		"a team with no share":                {usage{"a": 100 * h, "none": h}, "a", "none", true},
		"not with no share":                   {usage{"nil": h}, "none", "nil", false},
		"not oneself":                         {usage{"a": h}, "a", "a", false},
		"a colleague who has had more":        {usage{"a:x": h, "a:y": 2 * h}, "a:x", "a:y", true},
		"a colleague who has had it all":      {usage{"a:y": h}, "a:new", "a:y", true},
		"a colleague who has had over a part": {usage{"a:y": 2 * h, "a:z": 3 * h}, "a:new", "a:y", true},
		"not one who has had just their part": {usage{"a:y": h, "a:z": 2 * h}, "a:new", "a:y", false},
		"a child budget that has had it all":  {usage{"p/q": h}, "p:new", "p/q", true},
	} {
		t.Run(name, func(t *testing.T) {
			if at := newPool(t, budgets).use(c.usage).places(); at(c.waiter).Displaces(at(c.victim)) != c.want {
				t.Errorf("%s displaces %s: expected %t", c.waiter, c.victim, c.want)
			}
		})
	}
}

// drawBudgets returns a random tree, and adds two users for each of its budgets.
func drawBudgets(t *rapid.T, parent string, users *[]string) string {
	var siblings []string
	for i := range rapid.IntRange(1, 3).Draw(t, "siblings") {
		path, children := fmt.Sprint(parent, "b", i), "[]"
		*users = append(*users, path+":x", path+":y")
		if strings.Count(path, "/") < 2 && len(*users) < 12 && rapid.Bool().Draw(t, "has children") {
			children = drawBudgets(t, path+"/", users)
		}
		share := rapid.SampledFrom([]string{"1", "0", "2", "3", "0.001", "1000000"}).Draw(t, "share")
		siblings = append(siblings, fmt.Sprintf("{name: b%d, share: %s, children: %s}", i, share, children))
	}
	return "[" + strings.Join(siblings, ", ") + "]"
}

// Since only one who goes earlier in one order displaces, no ring of any length can form.
func TestDisplacingFollowsOneOrderAndIsNeverMutual(t *testing.T) {
	spans := []time.Duration{
		0, time.Hour, 2 * time.Hour, 3 * time.Hour, time.Hour + time.Millisecond, time.Millisecond, 2 * unit.Day,
	}
	rapid.Check(t, func(t *rapid.T) {
		var users []string
		p := newPool(t, drawBudgets(t, "", &users))
		for _, who := range users {
			p.run(who, work.Budgeted, rapid.SampledFrom(spans).Draw(t, who))
		}
		at := p.places()
		slices.SortStableFunc(users, func(x, y string) int { return at(x).Compare(at(y)) })
		for i, x := range users {
			for _, y := range users[i:] {
				switch order, ousts := at(x).Compare(at(y)), at(x).Displaces(at(y)); {
				case order > 0 || order != -at(y).Compare(at(x)):
					t.Fatalf("%s and %s are in no consistent order", x, y)
				case at(y).Displaces(at(x)):
					t.Fatalf("%s displaces %s, who stands no worse", y, x)
				case ousts && order == 0:
					t.Fatalf("%s displaces %s in a tie", x, y)
				}
			}
		}
	})
}
