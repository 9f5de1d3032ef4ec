package orglinear

import (
	"math/rand/v2"
	"slices"
)

const (
	// The last week of a series is kept for validation, or its last quarter if that is shorter.
	validationHours = 7 * 24
	validationPart  = 4
)

// maxTarget bounds a target, in scaled units. A burst after weeks of zeros is otherwise
// hundreds of units high, and its square outweighs all other examples.
const maxTarget = 10.0

// An example is a window and what followed it.
type example struct {
	identity
	window
	targets [Horizon]float64 // scaled; NaN for a gap
}

// A cut names an example by its series and its first hour ahead. There may be a million, of which
// few are ever made into examples.
type cut struct{ series, hour int32 }

// A trainingSet is every example that some series offer.
type trainingSet struct {
	calendar             Calendar
	timelines            []*timeline
	identities           []identity
	training, validation []cut // by series, then hour
}

func newTrainingSet(data []Series, calendar Calendar) *trainingSet {
	set := &trainingSet{calendar: calendar}
	for _, s := range data {
		set.add(newTimeline(s))
	}
	return set
}

// add takes in a series, unless it is too short to train on. No hour is a target in both parts.
func (s *trainingSet) add(t *timeline) {
	end := len(t.Peaks)
	split := end - min(validationHours, (end-t.first)/validationPart)
	before := len(s.training)
	s.training = appendCuts(s.training, len(s.timelines), t.Peaks[:split], 1)
	if len(s.training) > before {
		s.validation = appendCuts(s.validation, len(s.timelines), t.Peaks, split)
		s.timelines = append(s.timelines, t)
	}
}

// appendCuts adds the cuts from an hour on that have a sample just before them, and one to forecast.
func appendCuts(cuts []cut, series int, peaks []float64, from int) []cut {
	for hour := from; hour+Horizon <= len(peaks); hour++ {
		if sampled(peaks[hour-1]) && slices.ContainsFunc(peaks[hour:hour+Horizon], sampled) {
			cuts = append(cuts, cut{series: int32(series), hour: int32(hour)})
		}
	}
	return cuts
}

func (s *trainingSet) example(c cut) example {
	t := s.timelines[c.series]
	e := example{identity: s.identities[c.series], window: t.window(int(c.hour), s.calendar)}
	for h := range e.targets {
		e.targets[h] = min(max((t.Peaks[int(c.hour)+h]-e.level)/e.scale, -maxTarget), maxTarget) // NaN stays NaN
	}
	return e
}

// draw fills a batch with random training examples, those of one series together.
func (s *trainingSet) draw(batch *[batchSize]example, random *rand.Rand) {
	var picks [batchSize]int
	for i := range picks {
		picks[i] = random.IntN(len(s.training))
	}
	slices.Sort(picks[:])
	for i, pick := range picks {
		batch[i] = s.example(s.training[pick])
	}
}

// heldOut returns the validation examples, or a random sample if there are more than limit.
func (s *trainingSet) heldOut(limit int, random *rand.Rand) []example {
	examples := make([]example, 0, min(limit, len(s.validation)))
	for i, c := range s.validation {
		if random.IntN(len(s.validation)-i) < limit-len(examples) {
			examples = append(examples, s.example(c))
		}
	}
	return examples
}
