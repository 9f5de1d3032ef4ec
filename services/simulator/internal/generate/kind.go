package generate

import (
	"math/rand/v2"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A kind is a sort of work. The tables below are fitted to published summaries of the real trace:
// 11% of jobs are spot, 92% have one worker, 10% take part of a GPU, half end within 20 minutes,
// and the 6% that outlast three days hold most of the GPU time.
type kind struct {
	class   work.Class
	load    float64   // the share of its pool that it asks for, on average
	largest float64   // the share of its pool that one submission may ask for
	gpus    histogram // per worker
	workers histogram
	burst   histogram // how many like jobs are submitted together
	seconds histogram
}

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

var (
	one      = histogram{{1, 1, 1}}
	bursts   = histogram{{960, 1, 1}, {35, 2, 10}, {5, 10, 100}}
	gangs    = histogram{{810, 1, 1}, {70, 2, 2}, {85, 3, 8}, {25, 8, 32}, {8, 32, 64}, {2, 64, 256}}
	services = histogram{{60, 3 * day, 14 * day}, {33, 14 * day, 60 * day}, {7, 60 * day, 184 * day}}
	spotRuns = histogram{
		{6, 10, minute},
		{20, minute, 10 * minute},
		{38, 10 * minute, hour},
		{26, hour, 6 * hour},
		{9, 6 * hour, day},
		{1, day, 2 * day},
	}

	servingKinds = []kind{
		{
			class: work.HP, load: 0.76, largest: 1.0 / 32, gpus: histogram{{5, 0.5, 0.5}, {95, 1, 1}},
			workers: one, burst: one, seconds: services,
		},
		{
			class: work.HP, load: 0.0095, largest: 1.0 / 4,
			gpus:    histogram{{10, 0.25, 0.25}, {18, 0.5, 0.5}, {72, 1, 1}},
			workers: one, burst: bursts,
			seconds: histogram{
				{20, 2, minute},
				{32, minute, 10 * minute},
				{33, 10 * minute, hour},
				{9, hour, 6 * hour},
				{4, 6 * hour, day},
				{2, day, 3 * day},
			},
		},
		{class: work.Spot, load: 0.001, largest: 1.0 / 8, gpus: one, workers: one, burst: bursts, seconds: spotRuns},
	}
	trainingKinds = []kind{
		{
			class: work.HP, load: 0.48, largest: 1.0 / 32,
			gpus:    histogram{{50, 1, 1}, {10, 2, 2}, {10, 4, 4}, {30, 8, 8}},
			workers: histogram{{92, 1, 1}, {8, 2, 8}}, burst: one, seconds: services,
		},
		{
			class: work.HP, load: 0.23, largest: 1.0 / 6, gpus: histogram{{50, 1, 1}, {9, 2, 2}, {9, 4, 4}, {32, 8, 8}},
			workers: gangs, burst: bursts,
			seconds: histogram{
				{7, 2, minute},
				{21, minute, 10 * minute},
				{40, 10 * minute, hour},
				{20, hour, 6 * hour},
				{9, 6 * hour, day},
				{3, day, 3 * day},
			},
		},
		{
			class: work.Spot, load: 0.032, largest: 1.0 / 8,
			gpus:    histogram{{35, 1, 1}, {10, 2, 2}, {15, 4, 4}, {40, 8, 8}},
			workers: gangs, burst: bursts, seconds: spotRuns,
		},
	}
)

// A submission is one job, or a burst of like ones.
type submission struct {
	gpus          unit.GPUs // per worker
	workers, jobs int
}

// draw returns a submission, cut down to suit the pool.
func (k kind) draw(random *rand.Rand, p *pool) submission {
	gpus := unit.GPU.Scale(k.gpus.draw(random))
	for gpus > unit.GPU && (gpus > p.largest || gpus > p.capacity.Scale(k.largest)) {
		gpus /= 2
	}
	most := max(1, int(k.largest*float64(p.holds(gpus))))
	workers := min(most, k.workers.drawWhole(random))
	return submission{gpus, workers, min(most/workers, k.burst.drawWhole(random))}
}

// meanGPUHours is that of a submission. Sizes are sampled, since how they are cut depends on the pool.
func (k kind) meanGPUHours(random *rand.Rand, p *pool) float64 {
	const samples = 50_000
	var total unit.GPUs
	for range samples {
		s := k.draw(random, p)
		total += s.gpus * unit.GPUs(s.workers*s.jobs)
	}
	return total.Hours(seconds(k.seconds.mean())) / samples
}

// seconds rounds to whole seconds, which is how the real trace counts.
func seconds(s float64) time.Duration { return time.Duration(s+0.5) * time.Second }
