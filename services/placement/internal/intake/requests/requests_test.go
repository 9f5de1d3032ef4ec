package requests_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/requests"
)

func TestARequestIsRememberedForExactlyADay(t *testing.T) {
	var m requests.Memory
	at := time.Date(2026, 1, 5, 0, 0, 0, 1, time.UTC)
	m.Remember(at, "ada", "x", 7)
	m.Expire(at.Add(work.RequestMemory))
	if m.Recall("ada", "x") != 7 || m.Recall("bob", "x") != 0 {
		t.Error("after a day, the request is not ada's alone")
	}
	m.Expire(at.Add(work.RequestMemory + 1))
	if m.Recall("ada", "x") != 0 || m.Len() != 0 {
		t.Error("the request outlasts its day")
	}
}

func TestMemoryAgreesWithAMap(t *testing.T) {
	type made struct {
		job work.JobID
		at  time.Time
	}
	var m requests.Memory
	naive, random, now := map[string]made{}, rand.New(rand.NewPCG(1, 2)), time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	for job := work.JobID(1); job < 40_000; job++ {
		now = now.Add(time.Duration(random.Int64N(int64(30 * time.Second))))
		if job%15_000 == 0 {
			now = now.Add(2 * work.RequestMemory)
		}
		id := fmt.Sprint(random.IntN(20_000))
		want := naive[id]
		if now.Sub(want.at) > work.RequestMemory {
			want.job = 0
		}
		m.Expire(now)
		if m.Recall("ada", id) != want.job {
			t.Fatalf("before job %d, request %s is recalled as job %d, want %d", job, id, m.Recall("ada", id), want.job)
		}
		if want.job == 0 {
			m.Remember(now, "ada", id, job)
			naive[id] = made{job, now}
		}
	}
}
