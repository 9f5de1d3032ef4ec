package orglinear

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

const day = 24

var monday = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// calendar rests at weekends, and on every ninth day as a holiday.
func calendar(t time.Time) Moment {
	weekend := t.Weekday() == time.Saturday || t.Weekday() == time.Sunday
	return Moment{Working: !weekend && t.YearDay()%9 != 0, Weekday: t.Weekday(), Hour: t.Hour()}
}

// office is a team whose demand swells each day, and is lower on days of rest.
func office(organization uint32, hours int) Series {
	random := rand.New(rand.NewPCG(uint64(organization), 0))
	s := flat(organization, hours, 0)
	for i := range s.Peaks {
		m := calendar(s.at(i))
		s.Peaks[i] = 40 - 20*math.Cos(2*math.Pi*float64(m.Hour)/day) + 2*random.NormFloat64()
		if m.Working {
			s.Peaks[i] += 20
		}
	}
	return s
}

func flat(organization uint32, hours int, peak float64) Series {
	return Series{
		Key: Key{Pool: "A100", Organization: organization}, Start: monday, Peaks: slices.Repeat([]float64{peak}, hours),
	}
}

func until(s Series, hour int) Series {
	s.Peaks = s.Peaks[:hour]
	return s
}

// expect checks that all of a forecast lies within bounds, which NaN never does.
func expect(t *testing.T, what string, forecast [Horizon]Gaussian, low, high, maxDeviation float64) {
	t.Helper()
	for _, g := range forecast {
		if sound := g.Mean >= low && g.Mean <= high && g.Deviation > 0 && g.Deviation <= maxDeviation; !sound {
			t.Errorf("%s: got %v, want means from %v to %v and deviations up to %v",
				what, forecast, low, high, maxDeviation)
			return
		}
	}
}

func TestLearnsTheDayAndTheDaysOfRest(t *testing.T) {
	t.Parallel()
	const known = 42 * day
	s := office(1, 63*day)
	m := New(1)
	for range 3 {
		m = m.Train([]Series{until(s, known), office(2, known)}, calendar)
	}

	var missed, missedByPersistence, covered, count float64
	for hour := known; hour+Horizon <= len(s.Peaks); hour++ {
		for h, g := range m.Predict(until(s, hour), calendar) {
			missed += math.Abs(s.Peaks[hour+h] - g.Mean)
			missedByPersistence += math.Abs(s.Peaks[hour+h] - s.Peaks[hour-1])
			count++
			if s.Peaks[hour+h] <= g.Mean+1.2816*g.Deviation {
				covered++
			}
		}
	}
	if missed > 0.6*missedByPersistence {
		t.Errorf("missed by %.1f GPUs on average, and persistence by %.1f", missed/count, missedByPersistence/count)
	}
	if share := covered / count; share < 0.8 || share > 0.97 {
		t.Errorf("the 0.9 quantile covered %.2f", share)
	}

	// Nothing in the past tells of this holiday: only the calendar does.
	eve := until(s, 51*day)
	holiday := func(t time.Time) Moment { return Moment{Weekday: t.Weekday(), Hour: t.Hour()} }
	if usual, resting := m.Predict(eve, calendar)[1].Mean, m.Predict(eve, holiday)[1].Mean; resting > usual-2 {
		t.Errorf("expected %.1f GPUs on a holiday, and %.1f on a working day", resting, usual)
	}
}

func TestTrainingIsRepeatableAndChangesNothing(t *testing.T) {
	t.Parallel()
	data := func() []Series { return []Series{office(1, 5*day)} }
	given := data()
	m, twin := New(1).Train(given, calendar), New(1).Train(data(), calendar)
	m.Train(append(given, office(2, 5*day)), calendar)
	if !reflect.DeepEqual(m, twin) {
		t.Error("models of one seed differ, after one of them was trained on from")
	}
	if !reflect.DeepEqual(given, data()) {
		t.Error("training changed its data")
	}
	if reflect.DeepEqual(New(1).weights, New(2).weights) {
		t.Error("the seed makes no difference")
	}
}

func TestMeetsANewOrganizationInANewPool(t *testing.T) {
	t.Parallel()
	old, newcomer := office(1, 10*day), office(2, 10*day)
	newcomer.Pool = "H100"
	m := New(1).Train([]Series{old}, calendar)
	expect(t, "as a stranger", m.Predict(newcomer, calendar), 25, 65, 25)
	m = m.Train([]Series{newcomer, old}, calendar)
	expect(t, "once trained on", m.Predict(newcomer, calendar), 25, 65, 25)
	if id := m.identify(newcomer.Key); id != (identity{pool: 1, organization: 1}) {
		t.Errorf("the newcomer's embeddings are %+v", id)
	}
}

func TestIdleSeriesAndBursts(t *testing.T) {
	t.Parallel()
	idle, bursty := flat(1, 10*day, 0), flat(2, 10*day, 0)
	bursty.Peaks[5*day], bursty.Peaks[9*day] = 512, 512
	m := New(1).Train([]Series{idle, bursty}, calendar)
	expect(t, "idle", m.Predict(idle, calendar), 0, 0.2, 0.5)
	expect(t, "steady", m.Predict(flat(3, 10*day, 64), calendar), 63.8, 64.2, 0.5)
	expect(t, "after a burst", m.Predict(bursty, calendar), 0, 64, 256)
}

func TestGaps(t *testing.T) {
	t.Parallel()
	s := office(1, 10*day)
	for i := range s.Peaks {
		if i < 5 || i%7 == 0 || i/day == 4 || i >= len(s.Peaks)-2 {
			s.Peaks[i] = math.NaN()
		}
	}
	unsampled := flat(2, 10*day, math.NaN())
	m := New(1).Train([]Series{unsampled, s}, calendar)
	expect(t, "with gaps", m.Predict(s, calendar), 25, 70, 25)
	expect(t, "all gaps", m.Predict(unsampled, calendar), 0, 0.2, 0.5)
}

func TestShortHistory(t *testing.T) {
	t.Parallel()
	for _, hours := range []int{0, 1, 5, 2 * day} {
		s := flat(1, hours, 8)
		m := New(1).Train([]Series{s}, calendar)
		if want := hours >= 2*day; m.Trained() != want {
			t.Errorf("after %d hours, Trained is %v", hours, !want)
		}
		level := 8 * float64(min(hours, 1))
		expect(t, fmt.Sprint(hours, " hours"), m.Predict(s, calendar), level-0.2, level+0.2, 1)
	}
	if New(1).Train(nil, calendar).Trained() {
		t.Error("trained on nothing")
	}
}

func TestUntrainedModelForecastsARandomWalk(t *testing.T) {
	got := New(1).Predict(Series{Start: monday, Peaks: []float64{8, 12, 8, 12}}, calendar)
	if got[0] != (Gaussian{12, 4}) || got[3] != (Gaussian{12, 8}) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkTrain(b *testing.B) {
	for _, series := range []uint32{12, 700} {
		b.Run(fmt.Sprint(series, " series"), func(b *testing.B) {
			var data []Series
			for organization := range series {
				data = append(data, office(organization, 60*day))
			}
			m := New(1).Train(data, calendar)
			for b.Loop() {
				m.Train(data, calendar)
			}
		})
	}
}

func BenchmarkPredict(b *testing.B) {
	s := office(1, 60*day)
	m := New(1).Train([]Series{s}, calendar)
	for b.Loop() {
		m.Predict(s, calendar)
	}
}
