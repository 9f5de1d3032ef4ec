package study

import (
	"maps"
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

// A Verdict says whether completion times settle as runs get longer.
type Verdict string

// The verdicts.
const (
	Stable   Verdict = "stable"
	Unknown  Verdict = "unknown"
	Diverges Verdict = "diverges"
)

// A mean that settles has a slope of 0 against the length of the run, in logarithms. One that comes
// of a steadily growing backlog has a slope of 1.
const (
	stableSlope    = 0.2
	divergentSlope = 0.8
	// fewestJobs is how many of a size class each run must measure for its slope to count.
	fewestJobs = 20
)

// A Cell is what one policy does with one mix at one friction. Times are in hours.
type Cell struct {
	Mix                Mix           `json:"mix"`
	Policy             config.Policy `json:"policy"`
	ErrorModel         ErrorModel    `json:"error_model"`
	Sigma              float64       `json:"sigma"`
	RestartCostSeconds float64       `json:"restart_cost_seconds"`
	// Figures are of all jobs, except that the verdict is the worst of any size class.
	Figures
	Sizes []SizeClass `json:"sizes"`
}

// A SizeClass is the jobs of more than half of MaxGPUs, up to that. The first has all smaller ones.
type SizeClass struct {
	MaxGPUs int `json:"max_gpus"`
	Figures
}

// Figures describe some of a cell's jobs.
type Figures struct {
	Verdict Verdict `json:"verdict"`
	// Slope is between the two longest runs of Growth. It is nil if they have too few of the jobs.
	Slope  *float64 `json:"slope"`
	Growth []Point  `json:"growth"`
	// Completion is nil where the verdict is Diverges: the mean would only tell the length of the run.
	Completion        *Completion `json:"completion_hours"`
	PreemptionsPerJob float64     `json:"preemptions_per_job"`
}

// A Point is the mean completion time in the runs of one length.
type Point struct {
	JobsPerRun int     `json:"jobs_per_run"`
	MeanHours  float64 `json:"mean_hours"`
}

// Completion is the mean time from submission to the end.
type Completion struct {
	Mean      float64   `json:"mean"`
	Deviation float64   `json:"deviation"` // between seeds
	BySeed    []float64 `json:"by_seed"`
}

// A sample is the outcomes of the runs of one length, by seed.
type sample struct {
	jobs     int
	outcomes []*outcome
}

// judge fills in a cell's figures. The samples are by rising length, and the second gives the means.
func (c *Cell) judge(samples []sample) {
	classes := map[int]tally{}
	for _, o := range samples[1].outcomes {
		maps.Copy(classes, o.bySize)
	}
	delete(classes, allSizes)
	c.Figures, c.Sizes = figuresOf(allSizes, samples), nil
	c.Verdict = Stable
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		f := figuresOf(class, samples)
		if f.Verdict != Stable && c.Verdict != Diverges {
			c.Verdict = f.Verdict
		}
		c.Sizes = append(c.Sizes, SizeClass{class, f.withoutFalseMean()})
	}
	c.Figures = c.withoutFalseMean()
}

func (f Figures) withoutFalseMean() Figures {
	if f.Verdict == Diverges {
		f.Completion = nil
	}
	return f
}

func figuresOf(class int, samples []sample) Figures {
	f := Figures{Verdict: Unknown, Completion: samples[1].completion(class)}
	var jobs, preemptions int
	for _, o := range samples[1].outcomes {
		jobs, preemptions = jobs+o.bySize[class].jobs, preemptions+o.bySize[class].preemptions
	}
	f.PreemptionsPerJob = float64(preemptions) / float64(jobs)
	for _, s := range samples {
		scarce := slices.ContainsFunc(s.outcomes, func(o *outcome) bool { return o.bySize[class].jobs < fewestJobs })
		if mean := s.completion(class).Mean; !scarce && mean > 0 {
			f.Growth = append(f.Growth, Point{s.jobs, mean})
		}
	}
	if len(f.Growth) < 2 {
		return f
	}
	short, long := f.Growth[len(f.Growth)-2], f.Growth[len(f.Growth)-1]
	f.Slope = new(math.Log(long.MeanHours/short.MeanHours) / math.Log(float64(long.JobsPerRun)/float64(short.JobsPerRun)))
	switch {
	case *f.Slope <= stableSlope:
		f.Verdict = Stable
	case *f.Slope >= divergentSlope:
		f.Verdict = Diverges
	}
	return f
}

func (s sample) completion(class int) *Completion {
	c := &Completion{}
	for _, o := range s.outcomes {
		if t := o.bySize[class]; t.jobs > 0 {
			c.BySeed = append(c.BySeed, t.hours/float64(t.jobs))
		}
	}
	seeds := float64(len(c.BySeed))
	for _, mean := range c.BySeed {
		c.Mean += mean / seeds
	}
	var squares float64
	for _, mean := range c.BySeed {
		squares += (mean - c.Mean) * (mean - c.Mean)
	}
	c.Deviation = math.Sqrt(squares / max(1, seeds-1))
	return c
}
