package show

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// Nodes writes a line for each node.
func Nodes(w io.Writer, nodes []*ebbv1.Node, now time.Time) error {
	rows := [][]string{
		{
			"NODE", "STATE", "MODEL", "FREE GPUS", "FREE CPUS", "FREE MEMORY", "JOBS", "RACK", "DOMAIN", "NVLINK",
			"LABELS", "REASON",
		},
	}
	for _, n := range nodes {
		rows = append(rows, []string{
			n.GetName(), NodeState(n), n.GetGpuModel(), freeGPUs(n), freeCPUs(n), freeMemory(n),
			shorten(strings.Join(n.GetJobIds(), ","), 40),
			n.GetRack(), n.GetDomain(), shorten(islandSizes(codec.DecodeIslands(n.GetNvlinkIslands())), 20),
			shorten(labels(n.GetLabels()), 60),
			clauses(n.GetReason(), unavailableGPUs(n), shorten(n.GetDrain().GetReason(), 100),
				outlook(n.GetDrain(), now), avoidance(n), keptFor(n.GetReservation(), now)),
		})
	}
	return fitted(w, withoutEmpty(rows, "RACK", "DOMAIN", "NVLINK", "LABELS"),
		give{
			cut:  []string{"JOBS", "LABELS", "REASON"},
			omit: []string{"NVLINK", "DOMAIN", "RACK", "LABELS", "FREE MEMORY", "FREE CPUS"},
		})
}

// NodeTrouble says what keeps work off a node, or will.
func NodeTrouble(n *ebbv1.Node, now time.Time) string {
	return clauses(n.GetReason(), unavailableGPUs(n), n.GetDrain().GetReason(), outlook(n.GetDrain(), now),
		avoidance(n))
}

func avoidance(n *ebbv1.Node) string {
	switch users := n.GetAvoidingUsers(); users {
	case 0:
		return ""
	case 1:
		return "one user's jobs avoid it after failing there right after starting"
	default:
		return fmt.Sprintf("%d users' jobs avoid it after failing there right after starting", users)
	}
}

// NodeStatus says in one line where a node is with its drain.
func NodeStatus(n *ebbv1.Node, now time.Time) string {
	return Text(clauses(fmt.Sprintf("node %s %s", n.GetName(), NodeState(n)), unavailableGPUs(n),
		outlook(n.GetDrain(), now)))
}

// NodeFacts is all about a node but its devices and departures.
func NodeFacts(n *ebbv1.Node, now time.Time) Facts {
	d := n.GetDrain()
	rows := [][]string{
		{"Node", n.GetName()},
		{"State", clauses(NodeState(n), n.GetReason(), avoidance(n))},
		{"Address", n.GetAddress()},
		{"Bridge", n.GetBridge()},
		{"Template", n.GetTemplate()},
		{"Model", n.GetGpuModel()},
		{"Rack", n.GetRack()},
		{"Domain", n.GetDomain()},
		{"NVLink", islandDevices(codec.DecodeIslands(n.GetNvlinkIslands()))},
		{"Labels", labels(n.GetLabels())},
		{"Enforces", cmp.Or(codec.DecodeEnforcement(n.GetEnforcedLimits()).String(), "no limit")},
		{"Free", fmt.Sprintf("%s GPUs, %s CPUs, %s of memory", freeGPUs(n), freeCPUs(n), freeMemory(n))},
		{"Jobs", strings.Join(n.GetJobIds(), ", ")},
		{"Kept", strings.TrimPrefix(keptFor(n.GetReservation(), now), "kept ")},
		{"Reserved for", strings.Join(n.GetAdvanceReservations(), ", ")},
	}
	if d != nil {
		rows = append(rows,
			[]string{"Drain", strings.TrimSuffix("ordered by "+d.GetActor()+": "+d.GetReason(), ": ")},
			[]string{"From", when(d.GetBeginTime(), now)},
			[]string{"Deadline", cmp.Or(when(d.GetDeadlineTime(), now), "none")},
			[]string{"Empty by", when(d.GetEmptyTime(), now)})
	}
	return rows
}

// Node writes all about a node, and when each job will leave it if it is to be drained.
func Node(w io.Writer, n *ebbv1.Node, now time.Time) error {
	d := n.GetDrain()
	if err := cmp.Or(facts(w, NodeFacts(n, now)), devices(w, n.GetDevices())); err != nil ||
		len(d.GetDepartures()) == 0 {
		return err
	}
	fmt.Fprintln(w)
	atWill := "when it ends: it is hp, with no time limit"
	if d.GetLetsFinish() {
		atWill = "when it ends"
	}
	rows := [][]string{{"JOB", "GONE BY"}}
	for _, departure := range d.GetDepartures() {
		rows = append(rows, []string{departure.GetJobId(), cmp.Or(when(departure.GetLeaveTime(), now), atWill)})
	}
	return Table(w, rows)
}

// NodeState leaves out that a node is ready if it takes no work for all that.
func NodeState(n *ebbv1.Node) string {
	health, drain := Word(n.GetState()), n.GetDrain().GetState()
	switch {
	case n.GetDrain() == nil:
		return health
	case drain == ebbv1.DrainState_DRAIN_STATE_PLANNED:
		return health + ", drain planned"
	case n.GetState() == ebbv1.NodeState_NODE_STATE_READY:
		return Word(drain)
	}
	return health + ", " + Word(drain)
}

// outlook says when a drain will have emptied its node, and what holds it.
func outlook(d *ebbv1.Drain, now time.Time) string {
	var begins, empty string
	if d.GetState() == ebbv1.DrainState_DRAIN_STATE_PLANNED {
		begins = "drains from " + when(d.GetBeginTime(), now)
	}
	if departures := d.GetDepartures(); len(departures) > 0 {
		holders := "job " + departures[0].GetJobId()
		if len(departures) > 1 {
			holders = "jobs " + shorten(strings.Join(codec.Each(departures, (*ebbv1.Departure).GetJobId), ","), 40)
		}
		switch {
		case d.GetEmptyTime() != nil:
			empty = "held by " + holders + " until " + when(d.GetEmptyTime(), now)
		case d.GetLetsFinish():
			empty = "held by " + holders + ", which may finish"
		default:
			empty = fmt.Sprintf("held by %s until hp job %s ends, unless you set a --deadline",
				holders, departures[0].GetJobId())
		}
	}
	return clauses(begins, empty)
}

func keptFor(r *ebbv1.Reservation, now time.Time) string {
	if r == nil {
		return ""
	}
	budget := cmp.Or(r.GetBudget(), "another team")
	return fmt.Sprintf("kept for job %s of %s, %s %s",
		r.GetJobId(), budget, due(r.GetEstimated()), when(r.GetDueTime(), now))
}

func due(estimated bool) string {
	if estimated {
		return "expected"
	}
	return "due"
}

func freeGPUs(n *ebbv1.Node) string { return number(n.GetFreeGpus()) + "/" + number(n.GetGpus()) }

func freeCPUs(n *ebbv1.Node) string { return number(n.GetFreeCpus()) + "/" + number(n.GetCpus()) }

func freeMemory(n *ebbv1.Node) string {
	return unit.Bytes(n.GetFreeMemoryBytes()).String() + "/" + unit.Bytes(n.GetMemoryBytes()).String()
}
