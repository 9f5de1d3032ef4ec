package trace_test

import (
	"testing"

	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

func TestCountsStandInForANodesFile(t *testing.T) {
	nodes, err := trace.ParseFleet("2x8:H100, 1 X 4")
	if err != nil || len(nodes) != 3 || nodes[1].Pool != "H100" || len(nodes[1].Devices) != 8 ||
		nodes[2].Pool != trace.AnyModel || len(nodes[2].Devices) != 4 {
		t.Errorf("got %+v, %v", nodes, err)
	}
	if trace.IsFleet("16x8.csv") || !trace.IsFleet("16x8") {
		t.Error("a file is taken for counts, or counts for a file")
	}
}

func FuzzFleet(f *testing.F) {
	for _, seed := range []string{"16x8", "2x8:H100,1x4", "0x8", "100001x1", "1x257", "1x8,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if nodes, err := trace.ParseFleet(text); err == nil &&
			(len(nodes) == 0 || len(nodes) > trace.MaxNodes || len(nodes[0].Devices) > trace.MaxDevices) {
			t.Errorf("it gives %d nodes", len(nodes))
		}
	})
}
