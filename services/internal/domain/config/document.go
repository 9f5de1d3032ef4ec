package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Document writes the config as a cluster.yaml that Parse reads back as the same.
func (c Config) Document() string {
	var w strings.Builder
	writeBudgets(&w, c.Budgets)
	c.Users.write(&w)
	writeSettings(&w, c.settings())
	writePrices(&w, c.Prices)
	return w.String()
}

// writeBudgets relies on each budget being followed by all that are under it, as Parse lists them.
func writeBudgets(w *strings.Builder, tree Budgets) {
	w.WriteString("budgets:\n")
	for i, b := range tree {
		indent := strings.Repeat("    ", strings.Count(b.Path, "/"))
		_, name := splitPath(b.Path)
		fmt.Fprintf(w, "%s  - name: %s\n", indent, scalar(name))
		for _, s := range b.stated() {
			fmt.Fprintf(w, "%s    %s: %s\n", indent, s.name, s.value)
		}
		if i+1 < len(tree) && strings.HasPrefix(tree[i+1].Path, b.Path+"/") {
			fmt.Fprintf(w, "%s    children:\n", indent)
		}
	}
}

// unwritten are the defaults that a document leaves out. The first is for simulations. The second would
// make the file unreadable to the clients of the first release, which check it before they apply it.
var unwritten = []setting{
	{"without", Parts{}.String()},
	{"nodes.maintenance_lease", unit.FormatDuration(DefaultMaintenanceLease)},
}

func writeSettings(w *strings.Builder, settings []setting) {
	var current string
	for _, s := range settings {
		section, key, nested := strings.Cut(s.name, ".")
		switch {
		case slices.Contains(unwritten, s):
		case !nested:
			fmt.Fprintf(w, "%s: %s\n", s.name, s.value)
		case section != current:
			fmt.Fprintf(w, "%s:\n  %s: %s\n", section, key, s.value)
		default:
			fmt.Fprintf(w, "  %s: %s\n", key, s.value)
		}
		current = section
	}
}

// writePrices puts sample prices in a comment, since applying them would make them real.
func writePrices(w *strings.Builder, prices rating.PriceList) {
	var margin string
	if prices.Sample {
		margin = "# "
		w.WriteString("# These sample prices apply while there are no others.\n")
	}
	fmt.Fprintf(w, "%[1]sprices:\n%[1]s  currency: %[2]s\n%[1]s  charge_self_evictions: %[3]t\n%[1]s  rates:\n",
		margin, prices.Currency, prices.ChargeSelfEvictions)
	for _, r := range prices.Rates {
		fmt.Fprintf(w, "%s    - {class: %s", margin, r.Class)
		if r.Pool != "" {
			fmt.Fprintf(w, ", pool: %s", scalar(string(r.Pool)))
		}
		if r.Guarantee != 0 {
			fmt.Fprintf(w, ", guarantee: %s", unit.FormatDuration(r.Guarantee))
		}
		if !r.From.IsZero() {
			fmt.Fprintf(w, ", from: %q", r.From.Format(time.RFC3339))
		}
		fmt.Fprintf(w, ", per_gpu_hour: %s}\n", r.PerGPUHour)
	}
}
