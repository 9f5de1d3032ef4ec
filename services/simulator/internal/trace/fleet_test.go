package trace_test

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/fuzztest"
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

// manyNodes matches a count from 1,000 to 100,000, which is valid but slow to build.
var manyNodes = regexp.MustCompile(`(^|[,+])0*([1-9]\d{3,4}|100000)[xX×]`)

// FuzzFleet demands that the nodes are within their limits, and read the same when they are listed one by one.
func FuzzFleet(f *testing.F) {
	fuzztest.Seed(f, "16x8", "2x8:H100,1x4", "2 × 4: A100", "0x8", "100001x1", "1x257", "1x8,")
	f.Fuzz(func(t *testing.T, text string) {
		if manyNodes.MatchString(strings.ReplaceAll(text, " ", "")) {
			t.Skip("the fleet is too large to build many times")
		}
		nodes, err := trace.ParseFleet(text)
		if fuzztest.Refused(t, err) {
			return
		}
		if len(nodes) == 0 || len(nodes) > trace.MaxNodes {
			t.Fatalf("%q gives %d nodes", text, len(nodes))
		}
		var groups []string
		names := map[work.NodeName]bool{}
		for _, n := range nodes {
			if len(n.Devices) == 0 || len(n.Devices) > trace.MaxDevices || n.Pool == "" || names[n.Node] {
				t.Fatalf("%q gives the node %+v", text, n)
			}
			names[n.Node] = true
			groups = append(groups, fmt.Sprintf("1x%d:%s", len(n.Devices), n.Pool))
		}
		if again, err := trace.ParseFleet(strings.Join(groups, ",")); err != nil || !reflect.DeepEqual(again, nodes) {
			t.Errorf("%q gives other nodes when they are listed one by one: %v", text, err)
		}
	})
}
