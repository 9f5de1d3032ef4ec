// Package gaming searches for strategies that game the scheduler. It looks for the way of submitting jobs that gets a
// team the most GPU time, or that costs honest teams the most.
package gaming

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/progress"
)

// Options are the flags of ebb study gaming.
type Options struct {
	// Share is that of the team that plays. The honest teams have 50 and 40.
	Share int
	// Strategies is how many to try. The first are each one move from honest, and the rest build on the best so far.
	Strategies int
	Seed       uint64
	// Progress is where the search says how far it has got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// An Outcome compares a strategy with honest use on the same workloads. Each figure is a change, as a share.
type Outcome struct {
	Strategy Strategy `json:"strategy"`
	// Gain is in the player's GPU time in the classes that have protection. InsideGain counts only the time inside it.
	Gain       float64 `json:"gain"`
	InsideGain float64 `json:"inside_gain"`
	// Harm is what the honest team that suffers most loses.
	Harm float64 `json:"harm"`
}

// The search uses few workloads, so its best look better than they are. The finalists are measured on fresh ones.
const (
	searchWorkloads, freshWorkloads = 2, 6
	finalists                       = 6
	// generation is how many strategies are tried side by side.
	generation = 4
)

// A Result has outcomes in the order of bestFirst.
type Result struct {
	Tried     []Outcome `json:"tried"`
	Finalists []Outcome `json:"finalists"`
}

// Search gives the same result for the same options.
func Search(ctx context.Context, o Options) (Result, error) {
	meter := make(progress.Meter, 1)
	if o.Progress != nil {
		defer meter.Show("Searching", o.Progress, o.ProgressIsTerminal)()
	}
	random := rand.New(rand.NewPCG(o.Seed, 0))
	search, err := newJudge(ctx, o.Share, searchWorkloads, random)
	var r Result
	for err == nil && len(r.Tried) < o.Strategies {
		var outcomes []Outcome
		outcomes, err = search.judge(ctx, candidates(r.Tried, min(generation, o.Strategies-len(r.Tried)), random))
		r.Tried = bestFirst(append(r.Tried, outcomes...))
		meter.Set(0, float64(len(r.Tried))/float64(o.Strategies+finalists*freshWorkloads/searchWorkloads))
	}
	if err != nil {
		return r, err
	}
	fresh, err := newJudge(ctx, o.Share, freshWorkloads, random)
	if err != nil {
		return r, err
	}
	best := codec.Each(r.Tried[:min(finalists, len(r.Tried))], func(o Outcome) Strategy { return o.Strategy })
	r.Finalists, err = fresh.judge(ctx, best)
	r.Finalists = bestFirst(r.Finalists)
	return r, err
}

// bestFirst takes the greatest gain and the greatest harm in turn, so that the search follows both.
func bestFirst(outcomes []Outcome) []Outcome {
	orders := [...]func(a, b Outcome) int{
		func(a, b Outcome) int { return cmp.Compare(b.Gain, a.Gain) },
		func(a, b Outcome) int { return cmp.Compare(b.Harm, a.Harm) },
	}
	for i := range outcomes {
		slices.SortStableFunc(outcomes[i:], orders[i%len(orders)])
	}
	return outcomes
}

// candidates returns so many strategies that have not been tried.
func candidates(tried []Outcome, count int, random *rand.Rand) (next []Strategy) {
	for extra := 0; len(next) < count; {
		var s Strategy
		if done := len(tried) + len(next); done < len(moves) {
			moves[done](&s)
		} else {
			s = tried[random.IntN(min(finalists+extra, len(tried)))].Strategy
			for range 1 + random.IntN(2) {
				moves[random.IntN(len(moves))](&s)
			}
		}
		if slices.Contains(next, s) || slices.ContainsFunc(tried, func(o Outcome) bool { return o.Strategy == s }) {
			extra++ // the neighbours of the best may all have been tried
			continue
		}
		next = append(next, s)
	}
	return next
}

// A judge has some workloads, and what honest use gets on them all.
type judge struct {
	contests []contest
	honest   take
}

func newJudge(ctx context.Context, share, workloads int, random *rand.Rand) (judge, error) {
	var j judge
	for range workloads {
		j.contests = append(j.contests, newContest(share, random.Uint64()))
	}
	takes, err := j.play(ctx, []Strategy{{}})
	j.honest = takes[0]
	return j, err
}

// play returns each strategy's take on all the workloads together.
func (j judge) play(ctx context.Context, strategies []Strategy) ([]take, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	each := make([]take, len(strategies)*len(j.contests))
	for i := range each {
		group.Go(func() (err error) {
			each[i], err = j.contests[i%len(j.contests)].play(ctx, strategies[i/len(j.contests)])
			return err
		})
	}
	err := group.Wait()
	var sums []take
	for takes := range slices.Chunk(each, len(j.contests)) {
		sum := take{held: map[string]float64{}}
		for _, t := range takes {
			sum.inside += t.inside
			for team, hours := range t.held {
				sum.held[team] += hours
			}
		}
		sums = append(sums, sum)
	}
	return sums, err
}

func (j judge) judge(ctx context.Context, strategies []Strategy) (outcomes []Outcome, _ error) {
	takes, err := j.play(ctx, strategies)
	for i, t := range takes {
		o := Outcome{
			Strategy: strategies[i], Gain: t.held[player]/j.honest.held[player] - 1, InsideGain: t.inside/j.honest.inside - 1,
		}
		for team, honest := range j.honest.held {
			if team != player {
				o.Harm = max(o.Harm, 1-t.held[team]/honest)
			}
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, err
}
