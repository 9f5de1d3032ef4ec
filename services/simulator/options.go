package simulator

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/replay"
)

// Limits on the options.
const (
	maxSpotLoad    = 100
	maxSweepValues = 32
	maxLabellings  = 32
	maxFolderName  = 255
)

// Options are the flags of ebb sim.
type Options struct {
	// Without a jobs file the workload is generated. NodesPath may be counts, such as 16x8; without it the cluster is
	// made to fit.
	NodesPath, JobsPath string
	Reading             Reading
	Days                int // of a generated workload
	Seed                uint64
	SpotLoad            float64
	SpotFraction        *float64 // nil to leave the classes as they are
	Labellings          []int    // each run is repeated with each of these draws of the spot jobs
	OutDir              string

	Config   config.Config
	Set      []Setting // over Config and the other options, in order
	Without  config.Parts
	Policies []config.Policy // nil for those that suit the workload
	Sweep    []Setting       // a run of each policy for each
	Frontier bool

	Scaling     Scaling
	NodeStartup time.Duration // 0 for that of the config, or the default

	Start  time.Time // zero for that of the file
	Warmup time.Duration
	Until  time.Duration
	Check  bool
	// StartEstimates is whether to measure how well starts are foretold.
	StartEstimates bool

	CheckpointEvery, RestartCost, Notice, Guarantee time.Duration
	// LiveNotice is whether another scheduler's records get the config's notice in place of Notice.
	LiveNotice bool

	// Tell is given sentences on what was kept of the jobs file, before the runs. It may be nil.
	Tell func(sentences []string)
	// Progress is where long runs say how far they have got. It may be nil.
	Progress           io.Writer
	ProgressIsTerminal bool
}

// A Setting is a value for a path in cluster.yaml, or for one of the simulator's own flags.
type Setting struct{ Key, Value string }

func (s Setting) String() string {
	if s == (Setting{}) {
		return ""
	}
	return s.Key + "=" + s.Value
}

// ParseSetting reads KEY=VALUE.
func ParseSetting(text string) (Setting, error) {
	key, value, _ := strings.Cut(text, "=")
	s := Setting{strings.TrimSpace(key), strings.TrimSpace(value)}
	if s.Key == "" || s.Value == "" {
		return s, errors.New("expected a setting and a value, such as spot.confidence=0.95")
	}
	return s, nil
}

// ParseSweep reads KEY=V1,V2,... A comma within brackets is part of its value.
func ParseSweep(text string) (sweep []Setting, _ error) {
	all, err := ParseSetting(text)
	if err != nil {
		return nil, errors.New("expected a setting and its values, such as spot.confidence=0.8,0.9,0.95")
	}
	depth := 0
	var value strings.Builder
	for _, r := range all.Value + "," {
		if r != ',' || depth > 0 {
			depth += strings.Count("[{", string(r)) - strings.Count("]}", string(r))
			value.WriteRune(r)
			continue
		}
		s := Setting{all.Key, strings.TrimSpace(value.String())}
		value.Reset()
		if s.Value == "" || len(s.folder()) > maxFolderName {
			return nil, errors.New("expected values that are not empty, and are short enough to name a folder")
		}
		if !slices.Contains(sweep, s) {
			sweep = append(sweep, s)
		}
	}
	if depth != 0 {
		return nil, errors.New("expected brackets in pairs")
	}
	if len(sweep) > maxSweepValues {
		return nil, fmt.Errorf("expected at most %d values", maxSweepValues)
	}
	return sweep, nil
}

// ParseSpotLoad reads a factor for spot demand.
func ParseSpotLoad(text string) (float64, error) {
	load, err := strconv.ParseFloat(text, 64)
	if ok := err == nil && load >= 0 && load <= maxSpotLoad; !ok {
		return 0, fmt.Errorf("expected a number from 0 to %d, such as 2 or 0.5", maxSpotLoad)
	}
	return load, nil
}

// ParseSpotFraction reads the share of short jobs that are spot.
func ParseSpotFraction(text string) (*float64, error) {
	share, err := strconv.ParseFloat(text, 64)
	if ok := err == nil && share >= 0 && share <= 1; !ok {
		return nil, errors.New("expected a number from 0 to 1, such as 0.5")
	}
	return &share, nil
}

// ParseLabellings reads a number N, which stands for the draws 1 to N, or a range of draws such as 6-10.
func ParseLabellings(text string) (labellings []int, _ error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		from, to = "1", from
	}
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	if errFirst != nil || errLast != nil || first < 1 || last <= first || last-first >= maxLabellings {
		return nil, fmt.Errorf("expected from 2 to %d draws, such as 5 or 6-10", maxLabellings)
	}
	for n := first; n <= last; n++ {
		labellings = append(labellings, int(n))
	}
	return labellings, nil
}

// overridden is the settings of cluster.yaml that a simulation takes from a flag.
var overridden = map[string]string{
	"policy":                      "policy",
	"jobs.checkpoint_every":       "checkpoint-every",
	"jobs.restart_cost":           "restart-cost",
	"jobs.notice":                 "notice",
	"jobs.max_notice":             "notice",
	"jobs.max_spot_notice":        "notice",
	"jobs.max_unallocated_notice": "notice",
	"spot.guarantees":             "guarantee",
}

// with returns the options with one setting changed.
func (o Options) with(s Setting) (_ Options, err error) {
	if flag, ok := overridden[s.Key]; ok {
		return o, fmt.Errorf("a simulation takes that from --%s", flag)
	}
	switch s.Key {
	case "spot-load":
		o.SpotLoad, err = ParseSpotLoad(s.Value)
	case "spot-fraction":
		o.SpotFraction, err = ParseSpotFraction(s.Value)
	case "checkpoint-every":
		o.CheckpointEvery, err = unit.ParseDuration(s.Value)
	case "restart-cost":
		o.RestartCost, err = unit.ParseDuration(s.Value)
	case "notice":
		o.Notice, err = unit.ParseDuration(s.Value)
		o.LiveNotice = false
	case "guarantee":
		o.Guarantee, err = unit.ParseDuration(s.Value)
		if err == nil && o.Guarantee == 0 {
			err = errors.New("expected a duration above zero")
		}
	case scalingKey:
		o.Scaling, err = parseScaling(s.Value)
	case "without":
		return o.without(s.Value)
	default:
		o.Config, err = clusterfile.With(o.Config, s.Key, s.Value)
	}
	return o, err
}

// without takes a list as cluster.yaml does, or else one more part, or none.
func (o Options) without(value string) (_ Options, err error) {
	if strings.HasPrefix(value, "[") {
		o.Config, err = clusterfile.With(o.Config, "without", value)
	} else if value != "none" {
		var part config.Part
		part, err = config.ParsePart(value)
		o.Without = append(slices.Clone(o.Without), part)
	}
	return o, err
}

func (o Options) partsOff() config.Parts {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Config.Without, o.Without))))
}

func (o Options) settings(policy config.Policy) replay.Settings {
	c := o.Config
	c.Policy, c.Without = policy, o.partsOff()
	c.Jobs.CheckpointEvery, c.Jobs.RestartCost = o.CheckpointEvery, o.RestartCost
	c.Jobs.Notice, c.Jobs.MaxNotice = o.Notice, o.Notice
	c.Jobs.MaxSpotNotice, c.Jobs.MaxUnallocatedNotice = o.Notice, o.Notice
	c.Spot.Guarantees = []time.Duration{o.Guarantee}
	return replay.Settings{
		Config: c, Start: o.Start, Until: o.Until, Check: o.Check, Foretell: o.StartEstimates,
	}
}
