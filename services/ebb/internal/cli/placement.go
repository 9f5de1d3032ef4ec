package cli

import (
	"errors"
	"math"
	"strings"

	"github.com/spf13/pflag"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/slurm/hostlist"
)

// addPlacementFlags adds those that say where a job may run.
func addPlacementFlags(flags *pflag.FlagSet, r *ebbv1.SubmitJobRequest) {
	flags.Var(value(&r.GpuModels, "MODELS", "", parseModels), "gpu-model",
		"the acceptable GPU models, such as A100,H100; a short name matches every pool whose name contains "+
			"it (default any)")
	flags.Var(value(&r.NodeLabels, "KEY=VALUE", "", then(gatherLabels(), codec.EncodeLabels)), "node-label",
		"a label that the job's nodes must have; may be repeated")
	topology := enumOf[ebbv1.Topology]("TOPOLOGY_", ebbv1.Topology_name)
	flags.Var(topology.one(&r.Within, "rack|domain", ""), "within", "keep all workers in one rack, or in one domain")
	flags.Var(topology.one(&r.Prefer, "rack|domain", ""), "prefer",
		"keep all workers in one rack or domain if one has enough idle GPUs, but never wait or evict for this")
	flags.BoolVar(&r.Nvlink, "nvlink", false, "require each worker's GPUs to be joined by NVLink (default preferred)")
	flags.BoolVar(&r.Spread, "spread", false, "put each worker on a different node")
	flags.Var(nodesFlag(&r.Nodes), "nodelist", "use only these nodes, such as n1,n2 or n[1-4]; may be repeated")
	flags.Var(nodesFlag(&r.ExcludeNodes), "exclude", "do not use these nodes; may be repeated")
	flags.StringVar(&r.Reservation, "reservation", "", "wait for the reservation of this `NAME`, and run on its GPUs")
}

// workersFlag reads a number of workers, or the range of an elastic gang.
func workersFlag(r *ebbv1.SubmitJobRequest) pflag.Value {
	count := whole[uint32](1, math.MaxUint32)
	return value(&r.Workers, "N[-M]", "", func(text string) (*uint32, error) {
		from, to, elastic := strings.Cut(text, "-")
		if !elastic {
			to = from
		}
		least, fromErr := count(from)
		most, toErr := count(to)
		if fromErr != nil || toErr != nil || least > most {
			return nil, errors.New("expected a whole number from 1, or a range such as 4-16")
		}
		r.MinWorkers = &least
		return &most, nil
	})
}

// nodesFlag gathers the nodes of every use of its flag.
func nodesFlag(into *[]string) pflag.Value {
	var all []string
	return value(into, "NODES", "", func(text string) ([]string, error) {
		names, err := hostlist.Expand(text)
		if err != nil {
			return nil, err
		}
		all = append(all, names...)
		set, err := work.ParseNodeSet(all)
		return set.Names(), ofList(err)
	})
}

func parseModels(text string) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	models, err := work.ParseModels(codec.Each(strings.Split(text, ","), strings.TrimSpace))
	return models.Names(), ofList(err)
}

// gatherLabels makes a parser that returns the labels of every use of its flag so far.
func gatherLabels() func(string) (work.Labels, error) {
	var pairs []string
	return func(text string) (work.Labels, error) {
		pairs = append(pairs, strings.Split(text, ",")...)
		labels, err := work.ParseLabels(pairs)
		return labels, ofList(err)
	}
}

// ofList gives a subject to an error that says what a list has.
func ofList(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("the list " + err.Error())
}
