package core_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/core"
)

// crowded returns a full cluster of 8,000 GPUs, where 100,000 jobs of 200 users wait in so many queues.
func crowded(b *testing.B, now time.Time, queues int) *core.Core {
	c := core.New()
	c.Lead(now)
	for i := range 1000 {
		node := work.Inventory{
			Node: work.NodeName(fmt.Sprint("n", i)), AgentID: "a", Pool: "A100", CPUs: 64 * unit.CPU,
			Memory: 512 * unit.GiB,
		}
		for device := range 8 {
			node.Devices = append(node.Devices, fmt.Sprint(i, "-", device))
		}
		if _, err := c.Heartbeat(now, core.Report{Inventory: node}); err != nil {
			b.Fatal(err)
		}
	}
	for i := range 104_000 {
		r := work.Request{
			User: fmt.Sprint("u", i%200), Priority: -(i % queues / 200), TotalGPUs: new(2 * unit.GPU),
			Command: []string{"train"},
		}
		if _, err := c.Submit(now, r); err != nil {
			b.Fatal(err)
		}
		c.Take()
		if i < 4000 {
			c.Tick(now)
		}
	}
	c.Tick(now)
	return c
}

func BenchmarkQuestions(b *testing.B) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, queues := range []int{200, 20_000} {
		c := crowded(b, now, queues)
		var page []work.JobID
		for back := range work.JobID(1000) {
			page = append(page, c.State().LastJob-back)
		}
		b.Run(fmt.Sprint("why/queues=", queues), func(b *testing.B) {
			for b.Loop() {
				c.Explain(now, page[0])
			}
		})
		b.Run(fmt.Sprint("page of reasons/queues=", queues), func(b *testing.B) {
			for b.Loop() {
				c.Reasons(now, page)
			}
		})
	}
}
