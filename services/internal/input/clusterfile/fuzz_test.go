package clusterfile_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
)

func FuzzParse(f *testing.F) {
	const rateFrom = "calendar: {time_zone: Europe/Berlin}\n" +
		"prices: {currency: EUR, rates: [{class: hp, per_gpu_hour: 1, "
	fuzztest.Seed(f,
		everything,
		clusterfile.Format(config.Default()),
		"budgets: [{name: a, members: &team [ada, zoë], gpu_limit: 8}, {name: b, members: *team, share: 2}]",
		`invoices: {issuer: "a\u2028b \\ \U0001F600"}`,
		rateFrom+"from: 1970-01-01}]}",
		rateFrom+"from: 9999-12-31T23:00:00-05:00}]}",
		"policy: *"+strings.Repeat("x", 3000),
	)
	f.Fuzz(func(t *testing.T, document string) {
		c, err := clusterfile.Parse([]byte(document))
		if fuzztest.Refused(t, err) {
			return
		}
		written := clusterfile.Format(c)
		again, err := clusterfile.Parse([]byte(written))
		if err != nil {
			t.Fatalf("%v in\n%s", err, written)
		}
		if diff := cmp.Diff(c, again); diff != "" {
			t.Errorf("%s\n%s", written, diff)
		}
		if c.Jobs.Notice > c.Jobs.MaxNotice || len(c.Spot.Guarantees) == 0 {
			t.Errorf("the settings cannot be used:\n%s", written)
		}
	})
}
