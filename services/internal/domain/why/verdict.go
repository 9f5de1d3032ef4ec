package why

import (
	"cmp"
	"fmt"
	"strings"
)

// A Verdict is what a node is to a job.
type Verdict uint8

// The verdicts, in the order in which they are looked for.
const (
	MissingLabel Verdict = iota + 1
	OutsideTopology
	TooFewLinked
	TooSmall
	NotReady
	Draining
	Closed
	GPUsTaken
	CPUsTaken
	MemoryTaken
	DebugLane
	Clearing
	Planned
	Room
	GPUsUnusable // looked for with TooSmall
	NotListed    // looked for first
	Excluded     // looked for second
	Suspect      // looked for with Draining
	OtherCluster // these two are looked for before all others
	NotEligible
	Reserved // these two are looked for just before Room
	OutsideReservation
)

// String follows a number of nodes.
func (v Verdict) String() string {
	words := [...]string{
		MissingLabel:       "without the labels that the job requires",
		OutsideTopology:    "outside the rack or domain that the job requires",
		TooFewLinked:       "with too few GPUs joined by NVLink",
		TooSmall:           "too small for a worker",
		NotReady:           "not ready",
		Draining:           "draining or about to drain",
		Closed:             "closed to spot jobs after recent evictions or failures",
		GPUsTaken:          "with GPUs in use by jobs that this job cannot evict",
		CPUsTaken:          "with too few free CPUs",
		MemoryTaken:        "with too little free memory",
		DebugLane:          "with GPUs kept for debug jobs",
		Clearing:           "being cleared for a team with a higher standing",
		Planned:            "kept for another job",
		Room:               "with room",
		GPUsUnusable:       "with GPUs that are faulty or withheld",
		NotListed:          "outside the job's node list",
		Excluded:           "excluded by the job",
		Suspect:            "where this user's jobs failed right after starting",
		Reserved:           "with GPUs that are reserved",
		OutsideReservation: "outside the job's reservation",
		OtherCluster:       "in a cluster that the job cannot run in",
		NotEligible:        "ruled out by the job's selectors, tolerations or volumes",
	}
	if v == 0 || int(v) >= len(words) {
		return "refused"
	}
	return words[v]
}

// A Tally is a pool's nodes by their verdicts, and how many workers those with room would hold.
type Tally struct {
	Nodes   [OutsideReservation + 1]int
	Workers int
}

func (t Tally) String() string {
	var parts []string
	for verdict, nodes := range t.Nodes {
		if nodes == 0 {
			continue
		}
		noun := ""
		if len(parts) == 0 {
			noun = map[bool]string{true: "node ", false: "nodes "}[nodes == 1]
		}
		parts = append(parts, fmt.Sprintf("%d %s%s", nodes, noun, Verdict(verdict)))
	}
	return cmp.Or(strings.Join(parts, ", "), "no nodes")
}
