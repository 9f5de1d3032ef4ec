package generator_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/generator"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestAStallSlowsNoArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := generator.Plan{
			Seed: 1, Rate: 100, Duration: 10 * time.Second, InFlight: 300, Patience: time.Minute,
			Mix: generator.Mix{Classes: []ebbv1.Class{ebbv1.Class_CLASS_SPOT}, RunTime: time.Second},
		}
		stalledFor := func(stall time.Duration) *generator.Report {
			end := time.Now().Add(stall)
			return generator.Run(t.Context(), plan, func(context.Context, *ebbv1.SubmitJobRequest) (*ebbv1.Job, error) {
				time.Sleep(time.Until(end))
				return &ebbv1.Job{}, nil
			})
		}
		prompt, stalled := stalledFor(0), stalledFor(5*time.Second)
		if prompt.Offered < 900 || prompt.Offered > 1100 || len(prompt.Receipts) != prompt.Offered ||
			prompt.Latency.Worst() != 0 {
			t.Errorf("a prompt cluster gives: %v", prompt)
		}
		if stalled.Offered != prompt.Offered || stalled.Dropped < 150 ||
			stalled.Dropped+len(stalled.Receipts) != stalled.Offered || stalled.Latency.Quantile(0.99) < 4*time.Second {
			t.Errorf("one that stalls for half the run gives: %v", stalled)
		}
	})
}
