package console

import (
	"fmt"
	"math"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/chart"
)

// longestBridge is the longest time without samples that a line is drawn across.
const longestBridge = time.Hour

// A timeline draws steps on one axis of time.
type timeline struct {
	steps []*ebbv1.SpotStep
	step  time.Duration
}

// drawSpot begins where the history does, so that a young cluster's is not a sliver.
func drawSpot(history *ebbv1.SpotHistory, steps []*ebbv1.SpotStep, guarantee time.Duration) []chart.Plot {
	if len(steps) == 0 {
		return nil
	}
	t := timeline{steps, history.GetStep().AsDuration()}
	x := chart.Times(steps[0].GetStartTime().AsTime(), history.GetEndTime().AsTime().Truncate(t.step).Add(t.step))
	offer := func(s *ebbv1.SpotStep) *ebbv1.GuaranteeStep { return ofGuarantee(s, guarantee) }
	var sampled *ebbv1.SpotStep // a forecast may fall in the step after its sample
	band := t.trace(func(s *ebbv1.SpotStep) (*float64, float64) {
		if s.OwnerDemandGpus != nil {
			sampled = s
		}
		if sampled == nil {
			return nil, 0
		}
		return offer(s).ForecastHighGpus, sampled.GetOwnerDemandGpus()
	})
	capacity := t.line(func(s *ebbv1.SpotStep) *float64 { return s.CapacityGpus })
	plots := []chart.Plot{
		{Title: "Owners' GPUs", Height: 170, Series: []chart.Series{
			{
				Name: fmt.Sprintf("forecast rise within %s, %s sure",
					unit.FormatDuration(guarantee), percent(history.GetConfidence())), Mark: chart.Area,
				Colour: chart.Sky, Points: band,
			},
			{Name: "capacity", Mark: chart.Dashes, Colour: chart.Grey, Points: capacity},
			{
				Name: "demand", Mark: chart.Line, Colour: chart.Blue,
				Points: t.line(func(s *ebbv1.SpotStep) *float64 { return s.OwnerDemandGpus }),
			},
		}},
		{Title: "Spot GPUs", Height: 110, Series: []chart.Series{
			{
				Name: "lent", Mark: chart.Area, Colour: chart.Green,
				Points: t.line(func(s *ebbv1.SpotStep) *float64 { return s.SpotGpus }),
			},
			{
				Name: "quota", Mark: chart.Line, Colour: chart.Ink,
				Points: t.line(func(s *ebbv1.SpotStep) *float64 { return offer(s).QuotaGpus }),
			},
		}},
		{Title: "Evictions in each " + unit.FormatDuration(t.step), Height: 60, Series: []chart.Series{
			{Name: "all", Mark: chart.Bar, Colour: chart.Grey, Points: t.bars(func(s *ebbv1.SpotStep) uint32 {
				return offer(s).GetEvictions()
			})},
			{
				Name: "broken guarantees", Mark: chart.Bar, Colour: chart.Red,
				Points: t.bars(func(s *ebbv1.SpotStep) uint32 { return offer(s).GetBrokenGuarantees() }),
			},
		}},
	}
	const pixelsPerTick, mostOfCapacity = 24, 1.3 // a backlog can be many times the pool, and would flatten the rest
	for i := range plots {
		top := highest(plots[i].Series...)
		if i == 0 {
			top = min(top, mostOfCapacity*highest(chart.Series{Points: capacity}))
		}
		plots[i].X, plots[i].Y = x.Unlabelled(), chart.Counts(top, plots[i].Height/pixelsPerTick)
	}
	return append(plots, t.kept(x, history.GetConfidence(), guarantee))
}

func ofGuarantee(s *ebbv1.SpotStep, guarantee time.Duration) *ebbv1.GuaranteeStep {
	for _, g := range s.GetGuarantees() {
		if g.GetGuarantee().AsDuration() == guarantee {
			return g
		}
	}
	return &ebbv1.GuaranteeStep{}
}

func (t timeline) kept(x chart.Axis, promise float64, guarantee time.Duration) chart.Plot {
	var attempts, broken uint32 // so far
	lowest := promise
	rate := t.line(func(s *ebbv1.SpotStep) *float64 {
		step := ofGuarantee(s, guarantee)
		attempts, broken = attempts+step.GetAttempts(), broken+step.GetBrokenGuarantees()
		if attempts == 0 {
			return nil
		}
		kept := float64(attempts-broken) / float64(attempts)
		lowest = min(lowest, kept)
		return new(100 * kept)
	})
	y := chart.Axis{Min: max(0, 10*math.Ceil(10*lowest)-10), Max: 100}
	for _, value := range []float64{y.Min, (y.Min + y.Max) / 2, y.Max} {
		y.Ticks = append(y.Ticks, chart.Tick{Value: value, Label: percent(value / 100)})
	}
	return chart.Plot{Title: "Guarantees kept", Height: 70, X: x, Y: y, Series: []chart.Series{
		{
			Name: "promise", Mark: chart.Dashes, Colour: chart.Grey,
			Points: []chart.Point{{X: x.Min, Y: 100 * promise}, {X: x.Max, Y: 100 * promise}},
		},
		{Name: "since the chart's start", Mark: chart.Line, Colour: chart.Green, Points: rate},
	}}
}

func (t timeline) line(value func(*ebbv1.SpotStep) *float64) []chart.Point {
	return t.trace(func(s *ebbv1.SpotStep) (*float64, float64) { return value(s), 0 })
}

// trace has a point in the middle of each step that has a value, and reaches to the ends of the first and the last.
func (t timeline) trace(value func(*ebbv1.SpotStep) (y *float64, base float64)) (points []chart.Point) {
	half := t.step.Seconds() / 2
	for _, s := range t.steps {
		y, base := value(s)
		if y == nil {
			continue
		}
		point := chart.Point{X: chart.At(s.GetStartTime().AsTime()) + half, Y: *y, Base: base}
		if len(points) == 0 || point.X-points[len(points)-1].X > longestBridge.Seconds() {
			points = append(points, chart.Point{Y: math.NaN()}, chart.Point{X: point.X - half, Y: *y, Base: base})
		}
		points = append(points, point)
	}
	if len(points) > 0 {
		end := points[len(points)-1]
		end.X += half
		points = append(points, end)
	}
	return points
}

func (t timeline) bars(value func(*ebbv1.SpotStep) uint32) (points []chart.Point) {
	for _, s := range t.steps {
		points = append(points, chart.Point{
			X: chart.At(s.GetStartTime().AsTime().Add(t.step / 2)), Y: float64(value(s)), Width: 0.8 * t.step.Seconds(),
		})
	}
	return points
}

func highest(all ...chart.Series) (top float64) {
	for _, series := range all {
		for _, point := range series.Points {
			if point.Y > top { // which a gap is not
				top = point.Y
			}
		}
	}
	return top
}
