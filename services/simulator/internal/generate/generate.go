// Package generate generates workloads that resemble Alibaba's public spot-GPU trace (Duan et al., ASPLOS '26). It can
// also scale the spot demand of any workload. Both are reproducible from a seed.
package generate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// MaxJobs bounds the memory that a made-up workload takes.
const MaxJobs = 5_000_000

var errTooMany = fmt.Errorf("the workload would have more than %d jobs", MaxJobs)

// Cluster returns a modest cluster: two pools of 8-GPU nodes and one of 1-GPU nodes.
func Cluster() (nodes []work.Inventory) {
	for _, p := range []struct {
		model       work.Pool
		nodes, gpus int
	}{{"A100", 96, 8}, {"H800", 48, 8}, {"A10", 128, 1}} {
		for range p.nodes {
			nodes = append(nodes,
				trace.Node(work.NodeName(fmt.Sprintf("n%03d", len(nodes))), p.model, p.gpus, 128*unit.CPU, 0))
		}
	}
	return nodes
}

// Workload returns jobs for some nodes, over a span of time from a date. Like the real trace it is
// a window on a cluster that is already busy: what was running before is submitted at time 0 with
// the work that it had left, and what would run on is cut short at the end.
func Workload(nodes []work.Inventory, start time.Time, span time.Duration, seed uint64) (*trace.Trace, error) {
	pools := poolsOf(nodes)
	if len(pools) == 0 {
		return nil, errors.New("no node has a GPU")
	}
	random := rand.New(rand.NewPCG(seed, 0))
	organizations := newOrganizations(random, pools)
	t := &trace.Trace{Nodes: nodes}
	for _, p := range pools {
		for _, k := range p.kinds() {
			perHour := k.load * p.capacity.Float() / k.meanGPUHours(random, p)
			for i, share := range sharesOf(p, organizations) {
				// Each stream draws from a source of its own, so that a longer span only adds to the end.
				s := stream{
					rand.New(rand.NewPCG(random.Uint64(), random.Uint64())), p, k, organizations[i], perHour * share,
				}
				for j := range s.jobs(start, span) {
					t.Jobs = append(t.Jobs, j)
					if len(t.Jobs) > MaxJobs {
						return nil, errTooMany
					}
				}
			}
		}
	}
	if len(t.Jobs) == 0 {
		return nil, errors.New("no job arrives on so few GPUs in so short a time")
	}
	trace.SortJobs(t.Jobs)
	for i := range t.Jobs {
		t.Jobs[i].Name = strconv.Itoa(i + 1)
	}
	return t, nil
}
