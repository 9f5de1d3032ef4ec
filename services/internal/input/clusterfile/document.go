package clusterfile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Format writes a config as a cluster.yaml that Parse reads back as the same.
func Format(c config.Config) string {
	var w strings.Builder
	writeBudgets(&w, c.Budgets)
	writeUsers(&w, c.Users)
	writeSettings(&w, c.Settings())
	writeSlurm(&w, c.Slurm)
	writeTemplates(&w, c.NodeTemplates)
	writePrices(&w, c.Prices)
	return w.String()
}

// FormatTeams writes a cluster.yaml that has these budgets and users, and leaves the rest at its defaults. Each user
// runs under their own name, and is left out if that cannot be a Unix user's.
// Each budget must be followed by all that are under it, as Parse lists them.
func FormatTeams(tree config.Budgets, names []string) string {
	var users config.Users
	for _, name := range names {
		if unixName().MatchString(name) {
			users = append(users, config.User{Name: name, UnixUser: name})
		}
	}
	var w strings.Builder
	writeBudgets(&w, tree)
	writeUsers(&w, users)
	return w.String()
}

func writeBudgets(w *strings.Builder, tree config.Budgets) {
	w.WriteString("budgets:\n")
	for i, b := range tree {
		indent := strings.Repeat("    ", strings.Count(b.Path, "/"))
		_, name := config.SplitPath(b.Path)
		fmt.Fprintf(w, "%s  - name: %s\n", indent, config.Quote(name))
		for _, s := range b.Stated() {
			fmt.Fprintf(w, "%s    %s: %s\n", indent, s.Name, s.Value)
		}
		if i+1 < len(tree) && strings.HasPrefix(tree[i+1].Path, b.Path+"/") {
			fmt.Fprintf(w, "%s    children:\n", indent)
		}
	}
}

// optional names the settings that are written only when they differ from their defaults. Every setting that is
// added after the first release belongs here: a client checks a file before it applies it, and rejects a key that
// it does not know. Without is here because only simulations use it.
var optional = []string{
	"without", "nodes.maintenance_lease", "nodes.quick_failure", "jobs.requeue_window", "jobs.max_spot_notice",
	"jobs.max_unallocated_notice", "jobs.max_idle", "jobs.hp_breaks_min_runtime", "debug.gpus_at_once",
	"debug.min_allowance", "fair_share.model_weights", "spot.patience", "notifications.allowed_addresses",
	"notifications.default_domain",
}

func writeSettings(w *strings.Builder, settings []config.Setting) {
	defaults := config.Default().Settings()
	var current string
	for _, s := range settings {
		section, key, nested := strings.Cut(s.Name, ".")
		switch {
		case slices.Contains(optional, s.Name) && slices.Contains(defaults, s):
		case !nested:
			fmt.Fprintf(w, "%s: %s\n", s.Name, s.Value)
		case section != current:
			fmt.Fprintf(w, "%s:\n  %s: %s\n", section, key, s.Value)
		default:
			fmt.Fprintf(w, "  %s: %s\n", key, s.Value)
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
			fmt.Fprintf(w, ", pool: %s", config.Quote(string(r.Pool)))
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
