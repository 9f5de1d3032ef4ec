package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

const (
	// maxWaitRows bounds the table of teams. summary.json has them all.
	maxWaitRows = 20
	// leastChange is the difference in a mean wait, in seconds, that is worth a verdict.
	leastChange = 60
	// misfit is the factor by which a model's mean wait may differ from the real one before the report warns of it.
	misfit = 2
)

// addRecords sets the waits of the two runs beside the real ones, by team and by size.
func (a *Answer) addRecords(runs []Run) {
	all := runs[0].AllJobs
	a.Waits = []Table{
		a.compareWaits("Mean wait by team", runs, func(r *figures.Records) []figures.GroupWait {
			return slices.Concat([]figures.GroupWait{r.AllJobs}, r.ByTeam)
		}),
		a.compareWaits("Mean wait by size", runs, func(r *figures.Records) []figures.GroupWait { return r.BySize }),
	}
	if all.Real == nil {
		return
	}
	sentence := fmt.Sprintf("On the real cluster, jobs waited %s on average.", span(*all.Real))
	if i := slices.IndexFunc(runs, func(r Run) bool { return r.Policy == config.Slurm }); i >= 0 {
		model := runs[i].AllJobs.Simulated
		sentence += fmt.Sprintf(" In the slurm model they wait %s.", span(model))
		if math.Abs(model-*all.Real) > leastChange && (model > misfit**all.Real || *all.Real > misfit*model) {
			sentence += " That is a poor match: check --nodes, and do not rely on the simulated waits."
		}
	}
	a.Sentences = append(a.Sentences, sentence,
		"Real waits also depend on limits, partitions and outages, which are not simulated. "+
			"Compare the simulated runs with each other, not with the real waits.")
}

func (a *Answer) compareWaits(title string, runs []Run, groupsOf func(*figures.Records) []figures.GroupWait) Table {
	table := Table{{title, "Jobs", "real", string(a.Baseline), string(a.Policy), "", ""}}
	groups, baselines := groupsOf(runs[0].Records), groupsOf(runs[len(runs)-1].Records)
	for _, group := range groups[:min(maxWaitRows, len(groups))] {
		p := Point{Value: span(group.Simulated)}
		// A policy may have refused some of the group's jobs.
		i := slices.IndexFunc(baselines, func(b figures.GroupWait) bool {
			return b.Name == group.Name && b.Jobs == group.Jobs
		})
		if len(runs) > 1 && i >= 0 {
			baseline := baselines[i].Simulated
			p.compare(group.Simulated, &baseline, false, span)
			if math.Abs(group.Simulated-baseline) < leastChange {
				p.Verdict = ""
			}
		}
		if p.Verdict == worse {
			a.worse = append(a.worse, "the mean wait of jobs in the group "+group.Name)
		}
		table = append(table, []string{
			group.Name, whole(float64(group.Jobs)), optional(group.Real, span), p.Baseline, p.Value, p.Change, p.Verdict,
		})
	}
	return table
}
