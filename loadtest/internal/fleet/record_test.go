package fleet

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const lease, notice = 10, 2 // seconds

func second(n int) time.Time { return time.Unix(1_800_000_000+int64(n), 0) }

// order is for a minute's work on some of one GPU.
func order(job uint64, attempt, device uint32, share int) *ebbv1.WorkerOrder {
	return &ebbv1.WorkerOrder{
		Attempt: &ebbv1.AttemptId{Job: job, Number: attempt}, Devices: []uint32{device}, Requeue: true,
		Notice:  durationpb.New(notice * time.Second),
		Command: program.Program{Share: share, RunTime: time.Minute}.Command(),
	}
}

// tell answers a report that a node sent at some second.
func (n *node) tell(at int, orders ...*ebbv1.WorkerOrder) {
	n.advance(second(at))
	sent := n.report(second(at)).GetSendTime()
	n.obey(second(at), &ebbv1.Assignment{
		Workers: orders,
		Lease:   &ebbv1.Lease{ReportTime: sent, Duration: durationpb.New(lease * time.Second)},
	})
}

func TestTheRecordShowsWhatNodesWereTold(t *testing.T) {
	for name, story := range map[string]struct {
		told func(a, b *node)
		want string
	}{
		"halves of a GPU": {told: func(a, _ *node) { a.tell(0, order(1, 1, 0, 500), order(2, 1, 0, 500)) }},
		"turns on a GPU": {told: func(a, _ *node) {
			a.tell(0, order(1, 1, 0, 1000))
			a.tell(1)
			a.tell(2, order(2, 1, 0, 1000))
		}},
		"a requeue after the lease": {told: func(a, b *node) {
			a.tell(0, order(1, 1, 0, 1000))
			b.tell(lease, order(1, 2, 0, 1000))
		}},
		"a requeue within the lease": {want: "1.2 started while worker 0 of attempt 1.1", told: func(a, b *node) {
			a.tell(0, order(1, 1, 0, 1000))
			b.tell(lease-1, order(1, 2, 0, 1000))
		}},
		"a thaw after a requeue": {want: "1.2 started while worker 0 of attempt 1.1", told: func(a, b *node) {
			a.tell(0, order(1, 1, 0, 1000))
			b.tell(lease+1, order(1, 2, 0, 1000))
			a.tell(lease+2, order(1, 1, 0, 1000))
		}},
		"more than a GPU": {
			want: "GPU 0 of a was doubled",
			told: func(a, _ *node) { a.tell(0, order(1, 1, 0, 500), order(2, 1, 0, 1000)) },
		},
		"a successor before the exit": {want: "GPU 0 of a was doubled", told: func(a, _ *node) {
			a.tell(0, order(1, 1, 0, 1000))
			a.tell(1, order(2, 1, 0, 1000))
		}},
		"one worker on two nodes": {want: "worker 0 of attempt 1.1 started twice", told: func(a, b *node) {
			a.tell(0, order(1, 1, 0, 1000))
			b.tell(1, order(1, 1, 0, 1000))
		}},
		"a GPU that is not there": {
			want: "was given GPU 8 of a", told: func(a, _ *node) { a.tell(0, order(1, 1, GPUsPerNode, 1000)) },
		},
	} {
		a, b := newNode("a"), newNode("b")
		story.told(a, b)
		got := strings.Join(Record(append(a.powerOff(second(100)), b.powerOff(second(100))...)).Check(), "\n")
		if (got == "") != (story.want == "") || !strings.Contains(got, story.want) {
			t.Errorf("%s: found %q, want %q", name, got, story.want)
		}
	}
}

func TestAWorkerIsFrozenWithoutALeaseWhateverTheClockSays(t *testing.T) {
	const ahead, outage = 24 * time.Hour, 7
	n := newNode("a")
	n.clockError.Store(int64(ahead))
	n.tell(0, order(1, 1, 0, 1000))
	n.tell(lease+outage, order(1, 1, 0, 1000))
	got := n.report(second(lease + outage + 1)).GetWorkers()[0]
	if got.GetFrozen().AsDuration() != outage*time.Second ||
		!got.GetThawTime().AsTime().Equal(second(lease+outage).Add(ahead)) {
		t.Errorf("after the thaw, the node reports %v", got)
	}
	if life := n.powerOff(second(100))[0]; life.Ran() != 2*lease*time.Second {
		t.Errorf("the worker ran for %v, want two leases", life.Ran())
	}
}
