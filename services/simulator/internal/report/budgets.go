package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/figures"
)

// Limits on what is set side by side. The palette has a colour for each of these runs.
const maxTeams, maxCompared = 50, 8

// A budgetView is the report's sections on a workload with budgeted or unallocated jobs.
type budgetView struct {
	Sweep                     []chart.Plot
	Delivery                  chart.Bullets
	Teams, Waits, Losses      comparison
	TeamsLeftOut, RunsLeftOut int
}

// A comparison is a table with some columns that the runs share, and then the same few for each run.
type comparison struct {
	Common, Runs, PerRun []string
	Rows                 []comparisonRow
}

type comparisonRow struct {
	Common []string
	PerRun [][]string
}

func viewBudgets(summaries []figures.Summary) *budgetView {
	runs := summaries[:min(len(summaries), maxCompared)]
	var names []string
	for _, s := range runs {
		names = append(names, strings.TrimSuffix(string(s.Policy)+", "+sweptValue(s), ", "))
	}
	teams := teamsOf(runs)
	v := &budgetView{
		Sweep: drawSweep(summaries), RunsLeftOut: len(summaries) - len(runs), TeamsLeftOut: max(0, len(teams)-maxTeams),
	}
	teams = teams[:len(teams)-v.TeamsLeftOut]
	v.Delivery, v.Teams, v.Waits, v.Losses = drawDelivery(teams, names), compareTeams(teams, names),
		compareWaits(runs, names), compareLosses(runs, names)
	return v
}

// A teamRuns is one team in each run. It is blank in a run that left all its jobs out.
type teamRuns struct {
	budget string
	share  float64 // the largest, should a sweep change it
	runs   []figures.Team
}

// teamsOf returns the teams from the largest share down.
func teamsOf(runs []figures.Summary) (teams []*teamRuns) {
	byBudget := map[string]*teamRuns{}
	for i, s := range runs {
		for _, t := range s.Teams {
			if byBudget[t.Budget] == nil {
				byBudget[t.Budget] = &teamRuns{budget: t.Budget, runs: make([]figures.Team, len(runs))}
				teams = append(teams, byBudget[t.Budget])
			}
			team := byBudget[t.Budget]
			team.runs[i], team.share = t, max(team.share, t.Share)
		}
	}
	slices.SortStableFunc(teams, func(a, b *teamRuns) int { return cmp.Compare(b.share, a.share) })
	return teams
}

func drawDelivery(teams []*teamRuns, names []string) chart.Bullets {
	bullets, highest := chart.Bullets{Title: "Delivered, GPU-hours", Target: "owed", Series: names}, 0.0
	for _, team := range teams {
		group := chart.BulletGroup{Name: team.budget}
		for i, t := range team.runs {
			hint := fmt.Sprintf("%s: %s delivered, %s owed", names[i], whole(t.Delivered), whole(t.Owed))
			group.Bullets, highest = append(group.Bullets, chart.Bullet{
				Value: t.Delivered, Target: t.Owed, Hint: hint,
			}), max(highest, t.Delivered, t.Owed)
		}
		bullets.Groups = append(bullets.Groups, group)
	}
	bullets.X = chart.Counts(highest, 5)
	return bullets
}

func compareTeams(teams []*teamRuns, names []string) comparison {
	c := comparison{
		Common: []string{"Team", "Share"}, Runs: names, PerRun: []string{"Owed", "Delivered", "Of owed", "Unallocated"},
	}
	for _, team := range teams {
		row := comparisonRow{Common: []string{team.budget, percent(team.share)}}
		for _, t := range team.runs {
			row.PerRun = append(row.PerRun, []string{
				whole(t.Owed), whole(t.Delivered), optional(t.OwedDelivered, percent), whole(t.Unallocated),
			})
		}
		c.Rows = append(c.Rows, row)
	}
	return c
}

func compareWaits(runs []figures.Summary, names []string) comparison {
	c := comparison{Common: []string{"Class", "GPUs"}, Runs: names, PerRun: []string{"Started", "Mean", "p90", "Total"}}
	for class, gpus := range figures.WaitGroups() {
		row, seen := comparisonRow{Common: []string{class, gpus}}, false
		for _, s := range runs {
			cells := slices.Repeat([]string{"-"}, len(c.PerRun))
			if i := slices.IndexFunc(s.Waits, func(w figures.Waits) bool {
				return w.Class == class && w.GPUs == gpus
			}); i >= 0 {
				w := s.Waits[i]
				cells, seen = []string{
					whole(float64(w.Started)) + " of " + whole(float64(w.Jobs)), span(w.Mean), span(w.P90),
					span(w.TotalMean),
				}, true
			}
			row.PerRun = append(row.PerRun, cells)
		}
		if seen {
			c.Rows = append(c.Rows, row)
		}
	}
	return c
}

func compareLosses(runs []figures.Summary, names []string) comparison {
	resumable, other := comparisonRow{Common: []string{"resumable"}}, comparisonRow{Common: []string{"not resumable"}}
	cells := func(l figures.Loss) []string {
		return []string{whole(float64(l.Evictions)), whole(l.GPUHours), optional(l.Share, percent)}
	}
	for _, s := range runs {
		resumable.PerRun, other.PerRun = append(resumable.PerRun, cells(s.LostResumable)),
			append(other.PerRun, cells(s.LostNotResumable))
	}
	return comparison{
		Common: []string{"Jobs"}, Runs: names, PerRun: []string{"Evictions", "GPU-hours", "Of held"},
		Rows: []comparisonRow{resumable, other},
	}
}

// span spells seconds in a unit that suits them, since waits run from none to weeks.
func span(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < 2*time.Minute:
		return whole(seconds) + " s"
	case d < 2*time.Hour:
		return whole(d.Minutes()) + " min"
	case d < 2*unit.Day:
		return fmt.Sprintf("%.1f h", d.Hours())
	default:
		return fmt.Sprintf("%.1f d", d.Hours()/24)
	}
}
