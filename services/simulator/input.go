package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/generate"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/joblog"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/trace"
)

// defaultStart is the date of time 0 where neither the options nor the file have one.
var defaultStart = time.Date(2020, 4, 7, 0, 0, 0, 0, time.UTC)

// An input is the trace that a simulation's workloads are made from.
type input struct {
	*trace.Trace
	start time.Time
	tally *joblog.Tally // nil for a generated one
	// verbatim is whether the user's own two files say all of it.
	verbatim bool
}

func (in input) foreign() bool { return in.tally != nil && in.tally.Format != joblog.Native }

func readInput(o Options) (_ input, err error) {
	var nodes []work.Inventory
	fromFile := o.NodesPath != "" && !trace.IsFleet(o.NodesPath)
	if fromFile {
		nodes, err = trace.ReadNodes(o.NodesPath)
	} else if o.NodesPath != "" {
		nodes, err = trace.ParseFleet(o.NodesPath)
	}
	if err != nil {
		return input{}, err
	}
	if o.JobsPath == "" {
		return generateInput(o, nodes)
	}

	o.Reading.Zone = cmp.Or(o.Reading.Zone, o.Config.Calendar.Location())
	log, err := joblog.Read(o.JobsPath, o.Reading)
	if err != nil {
		return input{}, err
	}
	if nodes == nil {
		size := log.NodeSize()
		fleet := fmt.Sprintf("%dx%d", min(max(1, (log.Peak().Devices()+size-1)/size), trace.MaxNodes), size)
		log.Notef("With no --nodes, the cluster is %s: enough for the most GPUs that the jobs held at once.", fleet)
		if nodes, err = trace.ParseFleet(fleet); err != nil {
			return input{}, err
		}
	}
	verbatim := fromFile && log.Format == joblog.Native
	if !verbatim {
		fit(log, nodes, fromFile)
		log.Adopt(o.Config.Budgets)
		log.Protect()
	}
	if lead := log.WholeFrom.Truncate(unit.Day); o.Warmup == 0 && lead > 0 && lead < log.Jobs[len(log.Jobs)-1].Submit {
		log.Notef("No job ends in the first %[1]s, because sacct lists only the long jobs from that period. "+
			"Add --warmup %[1]s to leave it out of the results.", unit.FormatDuration(lead))
	}
	return input{
		&trace.Trace{Nodes: nodes, Jobs: log.Jobs}, cmp.Or(o.Start, log.Start, defaultStart), &log.Tally, verbatim,
	}, nil
}

func generateInput(o Options, nodes []work.Inventory) (in input, err error) {
	if nodes == nil {
		nodes = generate.Cluster()
	}
	in.start = cmp.Or(o.Start, defaultStart)
	if in.Trace, err = generate.Workload(nodes, in.start, time.Duration(o.Days)*unit.Day, o.Seed); err != nil {
		return in, fmt.Errorf("generate a workload with --days %d: %w", o.Days, err)
	}
	return in, nil
}

// fit makes a file's jobs ask for the nodes in terms that the nodes have.
func fit(log *joblog.Log, nodes []work.Inventory, withCPUs bool) {
	largest := map[work.Pool]int{}
	for _, n := range nodes {
		largest[n.Pool] = max(largest[n.Pool], len(n.Devices))
	}
	pools := slices.Sorted(maps.Keys(largest))
	anyModel := slices.Equal(pools, []work.Pool{trace.AnyModel})
	renamed, ignored := map[work.Models]work.Models{}, false
	for i := range log.Jobs {
		j := &log.Jobs[i]
		if _, ok := renamed[j.Models]; !ok && !anyModel {
			renamed[j.Models] = modelsAmong(j.Models, pools)
		}
		ignored = ignored || (anyModel && !j.Accepts(trace.AnyModel))
		j.Models = renamed[j.Models]
		if !withCPUs {
			j.CPUs = 0
		}
	}
	if ignored {
		log.Notef("The nodes are all alike, so the GPU models that jobs name are ignored; --nodes 4x8:A100,2x4:V100 would keep them.")
	}
	log.Split(func(models work.Models) (devices int) {
		asked := work.Constraints{Models: models}.Among(pools)
		for pool, size := range largest {
			if asked.Accepts(pool) {
				devices = max(devices, size)
			}
		}
		return devices
	})
}

// modelsAmong leaves a model that stands for no pool as it is, for placement to refuse by name.
func modelsAmong(models work.Models, pools []work.Pool) work.Models {
	names := models.Names()
	for i, name := range names {
		if pool, ok := joblog.PoolFor(name, pools); ok {
			names[i] = string(pool)
		}
	}
	if matched, err := work.ParseModels(names); err == nil {
		return matched
	}
	return models
}
