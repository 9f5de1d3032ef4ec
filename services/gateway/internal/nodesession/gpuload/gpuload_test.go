package gpuload

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestAGangIsIdleOnlyIfEveryWorkerIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Readings
		attempt, workers := work.AttemptID{Job: 1, Number: 1}, []*ebbv1.Worker{{Node: "a"}, {Node: "b"}}
		report := func(node string, rank uint32, percent float64, quiet time.Duration) {
			use := &ebbv1.GpuUse{
				Load: &ebbv1.GpuLoad{UtilizationPercent: &percent}, QuietDuration: durationpb.New(quiet),
			}
			b.note(&ebbv1.NodeReport{
				Inventory: &ebbv1.Inventory{Node: node},
				Workers:   []*ebbv1.WorkerReport{{Attempt: codec.EncodeAttemptID(attempt), Worker: rank, GpuUse: use}},
			})
		}
		report("a", 0, 0, time.Hour)
		report("c", 1, 0, time.Hour)
		if use, idle := b.Use(attempt, workers); use != nil || idle {
			t.Errorf("without word from the second worker's own node: %v, %v", use, idle)
		}
		report("b", 1, 90, 0)
		if use, idle := b.Use(attempt, workers); use.GetLoad().GetUtilizationPercent() != 45 || idle {
			t.Errorf("with one busy: %v, %v", use, idle)
		}
		report("b", 1, 0, idleAfter)
		if _, idle := b.Use(attempt, workers); !idle {
			t.Error("it is not idle")
		}
		time.Sleep(staleAfter)
		if use, idle := b.Use(attempt, workers); use != nil || idle {
			t.Errorf("on old readings: %v, %v", use, idle)
		}
	})
}
