package simulator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/joblog"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// Reading is what a file of jobs may not say for itself.
type Reading = joblog.Options

// ConvertJobs writes a file of any format as a jobs file, and returns what became of its rows.
func ConvertJobs(w io.Writer, path string, o Reading) ([]string, error) {
	log, err := joblog.Read(path, o)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	size := log.NodeSize()
	log.Split(func(work.Models) int { return size })
	if !log.Start.IsZero() {
		log.Notef("Time 0 is %[1]s, so simulate it with --start %[1]s.", log.Start.Format(time.DateOnly))
	}
	return log.Sentences(), (&trace.Trace{Jobs: log.Jobs}).WriteJobs(w)
}

// DemandOptions say how a file's jobs bear on a live cluster.
type DemandOptions struct {
	Path string
	Reading
	// Start is the date of time 0, in place of the file's own.
	Start, Now time.Time
	Budgets    config.Budgets // with their ids
	Pools      []work.Pool
	// PoolOf is by the file's name for a model, in lower case. The empty name stands for all that match no pool.
	PoolOf map[string]work.Pool
}

// PastDemand returns the GPUs that a file's owner jobs held, by pool and then by day, for as far
// back as forecasts look. It also returns what became of the file's rows.
func PastDemand(o DemandOptions) (days []event.PastDemand, sentences []string, _ error) {
	log, err := joblog.Read(o.Path, o.Reading)
	if err == nil {
		days, err = o.cut(log)
		sentences = log.Sentences()
	}
	if err != nil {
		return nil, sentences, refusal.Invalid.Errorf("%v", err)
	}
	return days, sentences, nil
}

func (o DemandOptions) cut(log *joblog.Log) (days []event.PastDemand, _ error) {
	start := cmp.Or(o.Start, log.Start)
	if start.IsZero() {
		return nil, fmt.Errorf("%s has no dates; give --start the date of its time 0", log.File)
	}
	// Whole days, so that the same file gives the same days when it is imported again.
	oldest := ledgerquery.OldestPastDay(o.Now)
	first, last := start.Add(max(log.WholeFrom, log.Jobs[0].Submit)), start.Add(log.Jobs[len(log.Jobs)-1].Submit)
	from, to := unit.Later(first.Truncate(event.PastInterval).Add(event.PastInterval), oldest),
		unit.Earlier(last, o.Now)
	if from.After(to) {
		return nil, fmt.Errorf(
			"%s covers %s to %s UTC, but forecasts learn only from the last %s; export recent jobs, or move these with --start",
			log.File, unit.Earlier(first, last).Format(time.DateTime), last.Format(time.DateTime),
			unit.FormatDuration(ledgerquery.MaxPastAge))
	}
	if first.Before(oldest) {
		log.Notef("Demand before %s is left out, because forecasts do not use older history.",
			oldest.Format(time.DateOnly))
	}
	if last.After(o.Now) {
		log.Notef("The file extends %s into the future, and that part is left out; check its time zone.",
			unit.FormatDuration(last.Sub(o.Now).Round(time.Minute)))
	}
	byPool := o.changes(log)
	if len(byPool) == 0 {
		return nil, errors.New("none of the file's owner jobs matches a pool of this cluster")
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		days = append(days, cutDays(pool, byPool[pool], start, from, to)...)
	}
	return days, nil
}

// changes are those of the GPUs that jobs held. A job that waited may have been held back by a
// limit, which a file does not say, so waiting is not counted as demand.
func (o DemandOptions) changes(log *joblog.Log) map[work.Pool][]change {
	byPool, byName, pools := map[work.Pool][]change{}, o.Budgets.ByName(), map[work.Models]work.Pool{}
	strangers, homeless, borrowers := map[string]int{}, map[string]int{}, 0
	for _, j := range log.Jobs {
		if _, ok := pools[j.Models]; !ok {
			pools[j.Models] = o.poolOf(j.Models)
		}
		switch pool := pools[j.Models]; {
		case !j.Class.Owner():
			borrowers++
		case j.GPUs == 0 || j.Duration == 0:
		case pool == "":
			homeless[cmp.Or(string(j.Models), "no model")]++
		default:
			var id work.BudgetID
			if b := cmp.Or(byName[j.Budget], byName[j.Organization()]); b != nil {
				organization, _, _ := strings.Cut(b.Path, "/")
				id = byName[organization].ID
			} else {
				strangers[j.Budget]++
			}
			began := j.Submit + j.Waited
			byPool[pool] = append(byPool[pool], change{began, pool, id, j.TotalGPUs()}, change{
				began + j.Duration, pool, id, -j.TotalGPUs(),
			})
		}
	}
	if borrowers > 0 {
		log.Notef("Left out %s of spot or unallocated work, which is not owner demand.",
			joblog.Plural(borrowers, "job"))
	}
	if len(homeless) > 0 {
		log.Notef("Left out the jobs that do not match exactly one pool: %s. "+
			"Use --pool MODEL=POOL or --pool POOL to put them in one of %s.", counts(homeless), o.Pools)
	}
	if len(strangers) > 0 {
		log.Notef("These accounts are not budgets, so their jobs count for the pool but not for any organization: %s.",
			counts(strangers))
	}
	return byPool
}

func (o DemandOptions) poolOf(models work.Models) work.Pool {
	if pool := o.PoolOf[strings.ToLower(string(models))]; pool != "" {
		return pool
	}
	if models == "" && len(o.Pools) == 1 {
		return o.Pools[0]
	}
	if pool, ok := joblog.PoolFor(string(models), o.Pools); ok && models != "" {
		return pool
	}
	return o.PoolOf[""]
}

// counts lists the commonest few.
func counts(jobs map[string]int) string {
	const shown = 5
	names := slices.SortedFunc(maps.Keys(jobs), func(a, b string) int {
		return cmp.Or(jobs[b]-jobs[a], cmp.Compare(a, b))
	})
	var items []string
	for _, name := range names[:min(shown, len(names))] {
		items = append(items, fmt.Sprintf("%s (%d)", name, jobs[name]))
	}
	if len(names) > shown {
		items = append(items, fmt.Sprintf("%d more", len(names)-shown))
	}
	return strings.Join(items, ", ")
}

// cutDays samples one pool's changes, whose times count from a start.
func cutDays(pool work.Pool, changes []change, start, from, to time.Time) (days []event.PastDemand) {
	sortChanges(changes)
	var m meter
	var samples []event.DemandSampled
	for at := from.Add(-event.PastInterval); !at.After(to); at = at.Add(event.PastInterval) {
		for ; len(changes) > 0 && !start.Add(changes[0].at).After(at); changes = changes[1:] {
			m.add(changes[0])
		}
		if sample := m.sample(pool); !at.Before(from) { // the one before has the peak of all earlier time
			samples = append(samples, sample)
		}
		if next := at.Add(event.PastInterval); len(samples) > 0 &&
			(next.After(to) || next.Equal(next.Truncate(unit.Day))) {
			days, samples = append(days,
				ledgerquery.Gather(next.Add(-time.Duration(len(samples))*event.PastInterval), samples)), nil
		}
	}
	return days
}
