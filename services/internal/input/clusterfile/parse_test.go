package clusterfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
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

func TestWhatIsLeftOutGetsItsDefault(t *testing.T) {
	got := parse(t,
		"\ufeffbudgets:\r\n  - {name: vision, share: 35, hp_limit: 64, children: [{name: robots}]}\r\njobs: {max_notice: 30s}\r\nspot:\r\n---\r\n")
	want := config.Default()
	want.Budgets = config.Budgets{
		{
			Path: "vision", Share: 35_000, HPLimit: 64 * unit.GPU, GPULimit: config.Unlimited,
			SpendingLimit: config.NoSpendingLimit, PerUser: config.NoUserLimits,
		},
		{
			Path: "vision/robots", Share: config.OneShare, GPULimit: config.Unlimited,
			SpendingLimit: config.NoSpendingLimit, PerUser: config.NoUserLimits,
		},
	}
	want.Jobs.Notice, want.Jobs.MaxNotice = 30*time.Second, 30*time.Second
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheMostSpecificRateApplies(t *testing.T) {
	prices := parse(t, `
prices:
  currency: EUR
  rates:
    - {class: spot, per_gpu_hour: 1}
    - {class: spot, guarantee: 30m, per_gpu_hour: 2}
    - {class: spot, pool: H100, per_gpu_hour: 3.000001}
spot: {guarantees: [1h, 30m]}`).Prices
	got := []string{
		prices.Price(time.Time{}, work.Spot, "A10", time.Hour).String(),
		prices.Price(time.Time{}, work.Spot, "A10", 30*time.Minute).String(),
		prices.Price(time.Time{}, work.Spot, "H100", 30*time.Minute).String(),
		prices.Price(time.Time{}, work.HP, "H100", 0).String(),
	}
	if want := []string{"1.00", "2.00", "3.000001", "0.00"}; !slices.Equal(got, want) || prices.Sample {
		t.Errorf("got %v, sample %v; want %v", got, prices.Sample, want)
	}
}

func TestARateTakesEffectAtMidnightInTheCalendarsZone(t *testing.T) {
	c := parse(t, `
prices:
  currency: EUR
  rates:
    - {class: spot, from: 2027-02-01, per_gpu_hour: 3}
    - {class: spot, per_gpu_hour: 1}
    - {class: spot, from: 2027-01-01, per_gpu_hour: 2}
    - {class: hp, from: 2027-01-01, per_gpu_hour: 9}
calendar: {time_zone: Europe/Berlin}`)
	midnight := time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC)
	var got []string
	for _, at := range []time.Time{midnight.Add(-1), midnight, midnight.AddDate(1, 0, 0)} {
		got = append(got, c.Prices.Price(at, work.Spot, "A10", time.Hour).String())
	}
	if want := []string{"1.00", "2.00", "3.00"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := c.Prices.Price(midnight.Add(-1), work.HP, "A10", 0); got != 0 {
		t.Errorf("hp costs %s before its rate takes effect", got)
	}
}

func TestAProblemIsReportedWithItsPlace(t *testing.T) {
	for document, want := range map[string]string{
		"":                                      "the document is empty",
		"budgets: [":                            "line 1: did not find expected node content",
		"- a":                                   "line 1: the document is a list, expected keys and values",
		"policy: ebb\n---\npolicy: open":        "expected one document",
		"policy: ebb\npolicy: open":             "line 2: policy is given twice",
		"policy: best":                          `line 1: policy is "best", expected one of ebb, gfs`,
		"budgets:\n- name: a\n  shares: 1":      "line 3: budgets[0].shares is not a known key; did you mean share?",
		"budgets:\n- {name: a, share: -1}":      `line 2: budgets[0].share is "-1", expected a number`,
		"budgets:\n- {name: a}\n- {name: a}":    "line 3: budgets[1] repeats the name a",
		"budgets:\n- {share: 1}":                "line 2: budgets[0] needs a name",
		"budgets:\n- {name: a/b}":               `budgets[0].name is "a/b", expected up to 63 letters`,
		"budgets: []":                           "budgets has 0 budgets, expected 1 to",
		"budgets: &x [{name: a, children: *x}]": "is nested more than 64 deep",
		"budgets: [{name: a, children: [{name: b, hp_limit: 8}]}]": "budgets[0].children[0] has an hp_limit of 8, expected at most the 0 of its parent, a",
		"jobs: {notice: 120}":     `jobs.notice is "120", expected a duration with a unit`,
		"jobs: {notice: 1h}":      "jobs has a notice of 1h, expected at most its max_notice, 10m",
		"spot: {confidence: NaN}": `spot.confidence is "NaN", expected a number from 0.5 to 0.99`,
		"prices: {currency: USD, rates: [{class: spot, guarantee: 3h, per_gpu_hour: 1}]}": "expected one of spot.guarantees: 1h, 2h, 4h",
		"prices: {currency: USD, rates: [{class: spot, per_gpu_hour: 0.0000001}]}":        "at most six decimals",
	} {
		if _, err := clusterfile.Parse([]byte(document), config.Ebb, config.GFS, config.Open); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q\n got: %v\nwant: %s", document, err, want)
		}
	}
}

func TestAProblemInTheTreeIsReportedWithItsPlace(t *testing.T) {
	for keys, want := range map[string]string{
		"pool_shares: {A100: -1}":         `budgets[0].pool_shares.A100 is "-1", expected a number`,
		"pool_shares: {A100: 1, A100: 2}": "budgets[0].pool_shares.A100 is given twice",
		"pool_shares: [A100]":             "budgets[0].pool_shares is a list, expected keys and values",
		"members: ada":                    `budgets[0].members is "ada", expected a list`,
		"members: [ada bob]":              `budgets[0].members[0] is "ada bob", expected a user's name`,
		"members: []":                     "budgets[0].members is empty; name a user, or remove the key",
		"classes: []":                     "budgets[0].classes is empty; leave it out",
		"classes: [gold]":                 `budgets[0].classes[0] is "gold", expected hp, budgeted`,
		"max_queued: 0":                   `budgets[0].max_queued is "0", expected a whole number of jobs from 1 to 1000000000, or unlimited`,
		"spending_limit: $50":             `budgets[0].spending_limit is "$50", expected an amount from 0 to 1000000000000 without its currency`,
		"max_time: 24":                    `budgets[0].max_time is "24", expected a duration with a unit, from 1s to 3650d, or unlimited`,
		"formerly: /x":                    `budgets[0].formerly is "/x", expected the whole path`,
		"formerly: a":                     "budgets[0] was formerly a, which is also a budget of this document",
		"formerly: x, children: [{name: b, formerly: x}]": "budgets[0].children[0] was formerly x, and so was a",
		"managers: [" + numbered("u%d, ", 101) + "]":      "budgets[0].managers has 101 users, expected at most 100",
		"pool_shares: {" + numbered("p%d: 1, ", 65) + "}": "budgets has pool_shares for 65 pools, expected at most 64",
		crowd("u%d, ", 5000, 20):                          "budgets has 105000 members, managers and pool shares in all",
		crowd(strings.Repeat("u", 100)+"%d, ", 1000, 20):  "bytes when it is written out in full",
	} {
		if _, err := clusterfile.Parse([]byte("budgets: [{name: a, " + keys + "}]")); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%.80s\n got: %.300v\nwant: %s", keys, err, want)
		}
	}
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// crowd gives a budget and its children the same members, by an alias.
func crowd(user string, members, children int) string {
	return "members: &all [" + numbered(user, members) + "], children: [" +
		numbered("{name: c%d, members: *all}, ", children) + "]"
}
