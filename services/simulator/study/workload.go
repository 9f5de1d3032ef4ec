package study

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// A Mix names the sizes of a workload's jobs.
type Mix string

// The mixes.
const (
	Small     Mix = "small"
	GangHeavy Mix = "gang-heavy"
	OwnTrace  Mix = "trace" // the user's own files
)

// ParseMix reads the name of a generated mix.
func ParseMix(text string) (Mix, error) {
	if _, ok := recipes[Mix(text)]; !ok {
		return "", errors.New("expected small or gang-heavy")
	}
	return Mix(text), nil
}

// An ErrorModel says which average of its estimates is a job's true duration.
type ErrorModel string

// The error models.
const (
	MeanUnbiased   ErrorModel = "mean-unbiased"
	MedianUnbiased ErrorModel = "median-unbiased"
)

// ParseErrorModel reads an error model's name.
func ParseErrorModel(text string) (ErrorModel, error) {
	if model := ErrorModel(text); model == MeanUnbiased || model == MedianUnbiased {
		return model, nil
	}
	return "", errors.New("expected mean-unbiased or median-unbiased")
}

// estimate misjudges a duration by a lognormal factor, for a standard normal z.
func (m ErrorModel) estimate(duration time.Duration, sigma, z float64) time.Duration {
	exponent := sigma * z
	if m == MeanUnbiased {
		exponent -= sigma * sigma / 2
	}
	// An estimate of zero would mean none.
	return time.Duration(max(1, min(float64(duration)*math.Exp(exponent), float64(unit.MaxDuration))))
}

// A recipe is Poisson arrivals at one node, with exponential durations.
type recipe struct {
	gpus  int
	load  float64
	sizes []size
}

type size struct {
	gpus        int
	probability float64
}

var recipes = map[Mix]recipe{
	Small:     {gpus: 64, load: 0.85, sizes: []size{{1, .50}, {2, .20}, {4, .15}, {8, .10}, {16, .04}, {32, .01}}},
	GangHeavy: {gpus: 64, load: 0.85, sizes: []size{{8, .10}, {16, .20}, {32, .30}, {64, .40}}},
}

const (
	meanDuration = time.Hour
	team         = "study"
)

// Each seed has two random streams, so that its jobs are the same whatever their estimates.
const (
	jobStream = iota
	estimateStream
)

// generate returns a seed's first jobs. A longer run begins with those of a shorter one.
func (r recipe) generate(jobs int, seed uint64) *trace.Trace {
	var meanGPUs float64
	for _, s := range r.sizes {
		meanGPUs += s.probability * float64(s.gpus)
	}
	meanGap := float64(meanDuration) * meanGPUs / (r.load * float64(r.gpus))

	random := rand.New(rand.NewPCG(seed, jobStream))
	t := &trace.Trace{
		Nodes: []work.Inventory{trace.Node("node", "GPU", r.gpus, unit.CPUs(r.gpus)*unit.CPU, 0)},
		Jobs:  make([]trace.Job, jobs),
	}
	var at time.Duration
	for i := range t.Jobs {
		at += time.Duration(meanGap * random.ExpFloat64())
		t.Jobs[i] = trace.Job{
			Name: strconv.Itoa(i + 1), Budget: team, Class: work.Budgeted, Workers: 1, GPUs: r.draw(random),
			Submit: at, Duration: time.Duration(float64(meanDuration) * random.ExpFloat64()),
		}
	}
	return t
}

func (r recipe) draw(random *rand.Rand) unit.GPUs {
	u, i := random.Float64(), 0
	for ; i < len(r.sizes)-1 && u >= r.sizes[i].probability; i++ {
		u -= r.sizes[i].probability
	}
	return unit.GPUs(r.sizes[i].gpus) * unit.GPU
}

// asOneTeam returns a trace's first jobs as resumable, budgeted work of one user, so that policies
// differ only in how they order and pack it.
func asOneTeam(t *trace.Trace, jobs int) *trace.Trace {
	first := &trace.Trace{Nodes: t.Nodes, Jobs: slices.Clone(t.Jobs[:jobs])}
	for i := range first.Jobs {
		j := &first.Jobs[i]
		j.Budget, j.User, j.Class, j.MinRuntime, j.Priority, j.NoRequeue = team, "", work.Budgeted, nil, 0, false
	}
	return first
}

func (m ErrorModel) misjudge(jobs []trace.Job, sigma float64, seed uint64) {
	random := rand.New(rand.NewPCG(seed, estimateStream))
	for i := range jobs {
		jobs[i].Estimate = m.estimate(jobs[i].Duration, sigma, random.NormFloat64())
	}
}
