package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A kind is a sort of job that the teams submit.
type kind struct {
	name          string
	class         ebbv1.Class
	workers, gpus int
	runTime       time.Duration // on average
	load          float64       // its part of a pool, on an average working day
	protection    time.Duration
}

var kinds = []kind{
	{name: "pretrain", class: ebbv1.Class_CLASS_HP, workers: 4, gpus: 8, runTime: 7 * time.Hour, load: 0.14},
	{name: "finetune", class: ebbv1.Class_CLASS_HP, workers: 1, gpus: 8, runTime: 4 * time.Hour, load: 0.17},
	{
		name: "experiment", class: ebbv1.Class_CLASS_BUDGETED, workers: 1, gpus: 8, runTime: 7 * time.Hour, load: 0.3,
		protection: 4 * time.Hour,
	},
	{
		name: "notebook", class: ebbv1.Class_CLASS_BUDGETED, workers: 1, gpus: 2, runTime: 6 * time.Hour, load: 0.04,
		protection: 2 * time.Hour,
	},
	{
		name: "sweep", class: ebbv1.Class_CLASS_SPOT, workers: 1, gpus: 4, runTime: 4 * time.Hour, load: 0.11,
		protection: time.Hour,
	},
	{
		name: "batch-eval", class: ebbv1.Class_CLASS_SPOT, workers: 1, gpus: 8, runTime: 5 * time.Hour, load: 0.11,
		protection: 4 * time.Hour,
	},
	{
		name: "preprocess", class: ebbv1.Class_CLASS_UNALLOCATED, workers: 1, gpus: 4, runTime: 10 * time.Hour,
		load: 0.05,
	},
}

// quickKinds come only while the demo is live, so that there is always something to watch.
var quickKinds = []kind{
	{
		name: "smoke-test", class: ebbv1.Class_CLASS_BUDGETED, workers: 1, gpus: 1, runTime: 40 * time.Second,
		load: 0.008, protection: 10 * time.Minute,
	},
	{
		name: "render", class: ebbv1.Class_CLASS_SPOT, workers: 1, gpus: 4, runTime: 2 * time.Minute, load: 0.04,
		protection: time.Hour,
	},
	{name: "release-check", class: ebbv1.Class_CLASS_HP, workers: 2, gpus: 8, runTime: 90 * time.Second, load: 0.04},
}

// teams has each as often as it submits.
var teams = []string{
	"language/pretraining", "language/pretraining", "language/pretraining", "language/alignment",
	"vision/detection", "vision/generation", "vision/generation", "speech", "speech", "robotics",
}

// A job is one that a pretend user submits.
type job struct {
	user    string
	request *ebbv1.SubmitJobRequest
}

// arrivals returns the jobs of a short span of time.
func arrivals(random *rand.Rand, of []kind, at time.Time, span time.Duration) (jobs []job) {
	for _, p := range pools {
		for _, k := range of {
			running := k.load * float64(p.nodes*nodeGPUs) / float64(k.workers*k.gpus)
			if random.Float64() < running*span.Seconds()/k.runTime.Seconds()*k.activity(at) {
				jobs = append(jobs, k.draw(random, p))
			}
		}
	}
	return jobs
}

// activity follows the working day and week for owners. Borrowers' scripts never sleep.
func (k kind) activity(at time.Time) float64 {
	if k.class == ebbv1.Class_CLASS_SPOT || k.class == ebbv1.Class_CLASS_UNALLOCATED || k.runTime < time.Hour {
		return 1
	}
	at = at.UTC()
	daily := 1 + 0.8*math.Cos(2*math.Pi*float64(at.Hour()-13)/24)
	if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
		return daily / 2
	}
	return daily
}

func (k kind) draw(random *rand.Rand, p pool) job {
	team := teams[random.IntN(len(teams))]
	runTime := time.Duration(float64(k.runTime) * (0.2 + 0.8*min(5, random.ExpFloat64()))).Round(time.Second)
	request := &ebbv1.SubmitJobRequest{
		Name: fmt.Sprintf("%s-%03d", k.name, random.IntN(1000)), Budget: team, Class: k.class,
		GpuModel: string(p.model),
		Workers:  new(uint32(k.workers)), GpusPerWorker: new(float64(k.gpus)), Command: []string{
			"sleep", strconv.Itoa(int(runTime.Seconds())),
		},
	}
	if k.class == ebbv1.Class_CLASS_SPOT {
		request.Guarantee = durationpb.New(k.protection)
	}
	if k.class == ebbv1.Class_CLASS_BUDGETED {
		request.MinRuntime = durationpb.New(k.protection)
	}
	return job{user: fmt.Sprint(path.Base(team), "-", 1+random.IntN(3)), request: request}
}

// runTimeOf returns how long a pretend node takes over a command.
func runTimeOf(command []string) time.Duration {
	if len(command) == 2 && command[0] == "sleep" {
		if asked, err := time.ParseDuration(command[1] + "s"); err == nil && asked >= 0 {
			return asked
		}
	}
	return 30 * time.Second
}
