package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

func TestLikelySlipsGetWarnings(t *testing.T) {
	for document, want := range map[string][]string{
		`{}`:                                nil,
		`{debug: {allowance: 47h}}`:         {"debug.allowance is 47h, less than the 48h"},
		`{debug: {lane: 4}}`:                {"debug.allowance is 48h, less than the 96h"},
		`{debug: {allowance: 1h, lane: 0}}`: nil,
		`{debug: {allowance: 1h}, without: [debug]}`:    nil,
		`{budgets: [{name: a, children: [{name: b}]}]}`: nil,
	} {
		next, err := clusterfile.Parse([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		c, now := core.New(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		c.Lead(now)
		review, err := c.Configure(now, next, "ada", "")
		if err != nil || !slices.EqualFunc(review.Warnings, want, strings.HasPrefix) {
			t.Errorf("%s gives %q and %v, want %q", document, review.Warnings, err, want)
		}
	}
}
