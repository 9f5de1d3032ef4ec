package rig_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebb-scheduler/ebb/services/billing/core"
	delivery "github.com/ebb-scheduler/ebb/services/delivery/core"
	"github.com/ebb-scheduler/ebb/services/gateway"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph"
	"github.com/ebb-scheduler/ebb/services/internal/domain/graph/graphtest"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/snapshot"
	"github.com/ebb-scheduler/ebb/services/simulator/internal/rig"
)

// everyState returns each thing that there are snapshots of, as of an empty log.
func everyState() []snapshot.State {
	return append(rig.New(nil).States(), gateway.EmptyView(5), new(gateway.Registrar).Folded(), delivery.New())
}

// The codec refuses by type, so empty states are enough to find a field that it cannot carry.
func TestEveryStateFitsInASnapshot(t *testing.T) {
	for _, state := range everyState() {
		if err := graph.Encode(io.Discard, state); err != nil {
			t.Error(err)
		}
	}
}

// checkSnapshots folds a world's log twice: straight through, and from one snapshot to the next.
func checkSnapshots(w *world, random *rand.Rand) {
	log, straight, resumed := withOtherWriters(w), everyState(), everyState()
	for at, commit := range log {
		for _, state := range slices.Concat(straight, resumed) {
			w.must(snapshot.Fold(state, commit))
		}
		if random.IntN(len(log)) > 2 && at < len(log)-1 {
			continue
		}
		for i, restored := range everyState() {
			w.must(graphtest.Copy(restored, resumed[i]))
			if err := graphtest.Compare(straight[i], restored); err != nil {
				w.t.Fatalf("after commit %d, the snapshot of %T is wrong: %v", commit.Position, restored, err)
			}
			resumed[i] = restored
		}
	}
}

// withOtherWriters adds to a world's log what a rig never writes: tokens, deliveries and closed invoices.
func withOtherWriters(w *world) (log []event.Commit) {
	billing := core.New()
	for i, commit := range w.log {
		w.must(snapshot.Fold(billing, commit))
		hash := func(of int) [32]byte { return sha256.Sum256(fmt.Append(nil, of)) }
		add := func(e event.Event) { commit.Events = append(slices.Clip(commit.Events), e) }
		switch i % 16 {
		case 0:
			add(event.DestinationSet{Name: fmt.Sprint("hook", i%3), Revision: uint64(i + 1), Kind: event.ToWebhook})
		case 1:
			add(event.DeliveriesRecorded{Destination: fmt.Sprint("hook", (i-1)%3), Deliveries: []event.Delivery{
				{Place: event.Place{Position: commit.Position}, State: event.DeliveryFailed},
			}})
		case 2, 3:
			add(event.TokenGranted{Hash: hash(i), Subject: "ada", Role: event.RoleMember, ExpiresAt: w.now})
		case 9:
			add(event.TokenRevoked{Hash: hash(i - 7), Subject: "ada"})
		}
		log = append(log, commit)
	}
	_, err := billing.Close(w.now, core.CloseOrder{Actor: "ada"})
	w.refusable(err)
	return append(log, event.Commit{Position: uint64(len(log) + 1), Time: w.now, Events: billing.Take()})
}
