package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

func parse(t *testing.T, document string) config.Config {
	t.Helper()
	c, err := clusterfile.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func inForce(t *testing.T, document string) config.Config {
	t.Helper()
	c := parse(t, document)
	c.Budgets = c.Budgets.Identify(nil, 0)
	return c
}

func diffTo(t *testing.T, before config.Config, document string) config.Diff {
	t.Helper()
	diff, err := before.DiffTo(parse(t, document), config.BudgetHistory{Highest: work.BudgetID(len(before.Budgets))})
	if err != nil {
		t.Fatal(err)
	}
	return diff
}

func TestABudgetKeepsItsIDWhereverItGoes(t *testing.T) {
	before := inForce(t, "budgets: [{name: a, children: [{name: x, children: [{name: y}]}]}, {name: b}]")
	for _, c := range []struct {
		next, ids string
		changes   []string
	}{
		{
			"[{name: c, children: [{name: x}]}, {name: a}]", "c=5 c/x=6 a=1",
			[]string{
				"add budget c: share 1", "add budget c/x: share 1", "remove budget a/x", "remove budget a/x/y",
				"remove budget b",
			},
		},
		{
			"[{name: c, formerly: a, children: [{name: x, children: [{name: y}]}]}, {name: b}]",
			"c=1 c/x=2 c/x/y=3 b=4",
			[]string{"rename budget a to c"},
		},
		{
			"[{name: a}, {name: b, children: [{name: z, formerly: a/x, share: 2, children: [{name: y}]}]}]",
			"a=1 b=4 b/z=2 b/z/y=3",
			[]string{"move budget a/x to b/z", "change budget b/z: share 2 (was 1)"},
		},
		{
			"[{name: c, formerly: a, children: [{name: x}]}, {name: x, formerly: a/x, children: [{name: y}]}, {name: b}]", "c=1 c/x=5 x=2 x/y=3 b=4",
			[]string{"rename budget a to c", "add budget c/x: share 1", "move budget a/x to x"},
		},
	} {
		diff := diffTo(t, before, "budgets: "+c.next)
		var ids []string
		for _, b := range diff.After.Budgets {
			ids = append(ids, fmt.Sprint(b.Path, "=", b.ID, b.Formerly))
		}
		if wrong := cmp.Diff(c.ids, strings.Join(ids, " ")) + cmp.Diff(c.changes, diff.Describe(10)); wrong != "" {
			t.Errorf("%s: %s", c.next, wrong)
		}
		if again := diffTo(t, diff.After, "budgets: "+c.next); len(again.Changes) > 0 {
			t.Errorf("%s, applied again: %v", c.next, again.Changes)
		}
		diffTo(t, inForce(t, "{}"), "budgets: "+c.next)
	}
}

func TestTwoBudgetsAreNeverMerged(t *testing.T) {
	before := inForce(t, "budgets: [{name: a, children: [{name: x}]}, {name: b}]")
	for next, want := range map[string]string{
		"[{name: b, formerly: a}]":                                     "budget b was formerly a, but b exists too",
		"[{name: c, formerly: a, children: [{name: x, formerly: b}]}]": "budget c/x was formerly b, but a/x exists too",
	} {
		if _, err := before.DiffTo(parse(t, "budgets: "+next), config.BudgetHistory{Highest: 3}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", next, err, want)
		}
	}
}

func TestChangesSayOnlyWhatDiffers(t *testing.T) {
	diff := diffTo(t, inForce(t, "budgets: [{name: a, hp_limit: 8, members: [ada, bob]}]"),
		"{budgets: [{name: a, hp_limit: 8, members: [cy, ada], max_time: 24h}, {name: b, classes: [spot]}], debug: {lane: 0}}")
	want := []string{
		"change budget a: max_time 1d (was unlimited)", "change budget a: members +cy -bob",
		"add budget b: share 1, classes [spot]", "change debug.lane: 0 (was 2)",
	}
	if wrong := cmp.Diff(want, diff.Describe(4)) + cmp.Diff([]string{want[0], "and 3 more"}, diff.Describe(1)); wrong != "" {
		t.Error(wrong)
	}
}

func TestShareEffectsAreOfThoseWhosePartChanges(t *testing.T) {
	before := inForce(t,
		"budgets: [{name: a, share: 3, children: [{name: x}, {name: y}]}, {name: b}, {name: c, share: 4}]")
	diff := diffTo(t, before,
		"budgets: [{name: a, share: 6, children: [{name: x, pool_shares: {H100: 0}}, {name: y}]}, {name: c, share: 8}, {name: d, share: 2}]")
	want := []config.ShareEffect{
		{Budget: "d", After: 0.125},
		{Budget: "b", Before: 0.125},
		{Budget: "a/x", Pool: "H100", Before: 0.1875},
		{Budget: "a/y", Pool: "H100", Before: 0.1875, After: 0.375},
	}
	if got, omitted := diff.ShareEffects(4); !slices.Equal(got, want) || omitted != 0 {
		t.Errorf("got %v and %d more, want %v", got, omitted, want)
	}
	if got, omitted := diff.ShareEffects(1); len(got) != 1 || omitted != 3 {
		t.Errorf("got %v and %d more", got, omitted)
	}
}

func TestAManagerStaysWithinTheirSubtree(t *testing.T) {
	const tree = `budgets:
  - {name: lab, children: [{name: vision, managers: [mia], members: [ada], gpu_limit: 8, children: [{name: robots}, {name: cars}]}]}
  - {name: speech, children: [{name: asr}]}
  - {name: maps, managers: [mia], children: [{name: roads}]}
policy: ebb`
	before := inForce(t, tree)
	for _, c := range []struct {
		edits   []string
		refused string
	}{
		{edits: []string{"name: robots", "name: robots, share: 9, gpu_limit: 99, managers: [bob], members: [cy]"}},
		{edits: []string{"{name: robots}, ", "", "name: cars", "name: cars, children: [{name: new}]"}},
		{
			edits: []string{
				"{name: robots}, ", "", "name: cars",
				"name: cars, children: [{name: bots, formerly: lab/vision/robots}]",
			},
		},
		{edits: []string{"[ada]", "[bob]"}},
		{[]string{"gpu_limit: 8", "gpu_limit: 9"}, "change budget lab/vision: gpu_limit 9 (was 8)"},
		{[]string{"gpu_limit: 8", "gpu_limit: 8, pool_shares: {A100: 9}"}, "change budget lab/vision: pool_shares"},
		{[]string{"[mia], members", "[mia, bob], members"}, "change budget lab/vision: managers +bob"},
		{[]string{"name: vision", "name: cv, formerly: lab/vision"}, "rename budget lab/vision to lab/cv"},
		{[]string{"name: lab", "name: lab, members: [mia]"}, "change budget lab: members +mia"},
		{
			[]string{"name: speech", "name: speech, managers: [mia]", "name: asr", "name: tts"},
			"change budget speech: managers +mia",
		},
		{
			[]string{"{name: asr}", "", "name: cars", "name: asr, formerly: speech/asr"},
			"move budget speech/asr to lab/vision/asr",
		},
		{
			[]string{", {name: cars}", "", "policy: ebb", "  - {name: cars, formerly: lab/vision/cars}"},
			"move budget lab/vision/cars to cars",
		},
		{
			[]string{", {name: cars}", "", "name: roads", "name: cars, formerly: lab/vision/cars"},
			"move budget lab/vision/cars to maps/cars",
		},
		{[]string{"policy: ebb", "  - {name: mine, managers: [mia]}"}, "add budget mine"},
		{[]string{"{name: asr}", ""}, "remove budget speech/asr"},
		{[]string{"  - {name: maps, managers: [mia], children: [{name: roads}]}\n", ""}, "remove budget maps;"},
		{[]string{"policy: ebb", "policy: open"}, "change policy: open"},
	} {
		diff := diffTo(t, before, strings.NewReplacer(c.edits...).Replace(tree))
		if err := diff.CheckManager(config.Person{Name: "mia"}); (err == nil) != (c.refused == "") ||
			(err != nil && !strings.Contains(err.Error(), "mia may not "+c.refused)) {
			t.Errorf("%q\n got: %v\nwant: %s", c.edits, err, c.refused)
		}
		if diff.CheckManager(config.Person{Name: "ada"}) == nil {
			t.Errorf("%q: a member may do that", c.edits)
		}
	}
}

func BenchmarkRenamingAboveTenThousandBudgets(b *testing.B) {
	children := make([]string, 9999)
	for i := range children {
		children[i] = fmt.Sprintf("{name: t%d, pool_shares: {A100: 2}, members: [ada]}", i)
	}
	teams := ", managers: [mia], children: [" + strings.Join(children, ", ") + "]}]"
	before, err := clusterfile.Parse([]byte("budgets: [{name: a" + teams))
	if err != nil {
		b.Fatal(err)
	}
	before.Budgets = before.Budgets.Identify(nil, 0)
	for b.Loop() {
		next, _ := clusterfile.Parse([]byte("budgets: [{name: b, formerly: a" + teams))
		diff, _ := before.DiffTo(next, config.BudgetHistory{Highest: 10_000})
		if effects, _ := diff.ShareEffects(10); len(diff.Changes) != 1 || len(effects) != 0 ||
			diff.CheckManager(config.Person{Name: "mia"}) == nil {
			b.Fatal(diff.Describe(10), effects)
		}
	}
}

func TestALiveClusterSwitchesOffNoFurtherPart(t *testing.T) {
	c := parse(t, "without: [gaps, debug]")
	if err := c.CheckLive(config.Parts{config.Gaps}); err == nil ||
		!strings.Contains(err.Error(), "without lists debug") {
		t.Errorf("switching off another part gives %v", err)
	}
	if err := c.CheckLive(c.Without); err != nil {
		t.Errorf("keeping the same parts off gives %v", err)
	}
}
