package history

import (
	"iter"

	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// CheckGPUs finds each attempt that the log placed on a GPU without room for it.
// Unlike ebb audit verify, it shares no code with placement.
func (h *History) CheckGPUs() []string { return h.gpus.doubled }

type gpu struct {
	node   string
	device uint32
}

// A tenancy is who holds which GPUs, as far as the log has been read.
type tenancy struct {
	slots   map[Attempt][]*ebbv1.Slot
	taken   map[gpu]int64
	doubled findings
}

func (t *tenancy) take(attempt Attempt, slots []*ebbv1.Slot) {
	if t.slots[attempt] != nil {
		t.doubled.add("attempt %v was placed twice", attempt)
	}
	t.slots[attempt] = append(t.slots[attempt], slots...)
	for g, share := range shares(slots) {
		t.taken[g] += share
		if t.taken[g] > program.WholeGPU {
			t.doubled.add("attempt %v was placed on GPU %d of %s, which had no room", attempt, g.device, g.node)
		}
	}
}

func (t *tenancy) release(attempt Attempt) {
	for g, share := range shares(t.slots[attempt]) {
		t.taken[g] -= share
	}
	delete(t.slots, attempt)
}

// shares yields each GPU of some slots, with the thousandths that are taken of it.
func shares(slots []*ebbv1.Slot) iter.Seq2[gpu, int64] {
	return func(yield func(gpu, int64) bool) {
		for _, slot := range slots {
			for _, device := range slot.GetDevices() {
				if !yield(gpu{slot.GetNode(), device}, min(slot.GetGpuMillis(), program.WholeGPU)) {
					return
				}
			}
		}
	}
}
