package main

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	billing "github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
	placement "github.com/ebb-scheduler/ebb/services/placement/core"
)

// Billing charges a running attempt for January and closes the month, while placement commits
// something that would have changed either.
func TestBillingIsJudgedByWhatItHadRead(t *testing.T) {
	t.Parallel()
	began := must(time.Parse(time.RFC3339, "2026-01-31T23:30:00+01:00"))
	reconfigure := func(old, by string) func(*placement.Core, time.Time) {
		return func(p *placement.Core, now time.Time) {
			document := strings.Replace(pricedCluster, old, by, 1)
			must(p.Configure(now, must(clusterfile.Parse([]byte(document))), "admin", ""))
		}
	}
	for name, meanwhile := range map[string]func(*placement.Core, time.Time){
		"a rename":     reconfigure("name: speech", "name: voice, formerly: speech"),
		"another zone": reconfigure("Europe/Berlin", "America/Chicago"),
		"a node lost since before the guarantee ran out": func(p *placement.Core, now time.Time) {
			p.Tick(now.Add(unit.Day))
		},
	} {
		var log forgery
		now, place, bill := began, placement.New(), billing.New()
		record := func(writer string, decided []event.Event) []event.Event {
			log = append(log, &ebbv1.Commit{
				Format: events.Format, Writer: writer, Epoch: 1, Time: timestamppb.New(now),
				Events: codec.Each(decided, codec.EncodeEvent),
			})
			return decided
		}
		step := func(workers ...work.WorkerReport) {
			must(place.Heartbeat(now, placement.Report{
				Inventory: work.Inventory{
					Node: "n1", AgentID: "a", Pool: "A100", Devices: []string{"0"}, CPUs: unit.CPU, Memory: unit.GiB,
				}, Workers: workers,
			}))
			place.Tick(now)
			must(0, event.ApplyAll(bill, now, record("placement", place.Take())))
		}
		place.Lead(now)
		must(place.Configure(now, must(clusterfile.Parse([]byte(pricedCluster+"nodes: {lease: 10m}"))), "admin", ""))
		step()
		job := must(place.Submit(now, work.Request{
			Budget: "speech", User: "sam", Class: work.Spot, Command: []string{"train"},
		}))
		step()
		worker := work.WorkerReport{
			WorkerID: work.WorkerID{Attempt: work.AttemptID{Job: job, Number: 1}}, StartedAt: now,
		}
		step(worker)
		now = began.Add(59 * time.Minute)
		step(worker)
		now = began.Add(65 * time.Minute)
		place.Tick(now)
		must(0, event.ApplyAll(bill, now, record("placement", place.Take())))

		if closing := must(bill.Close(now, billing.CloseOrder{})); len(closing.Invoices) != 1 {
			t.Fatalf("billing closed %v", closing)
		}
		meanwhile(place, now)
		record("placement", place.Take())
		record("billing", bill.Take())
		if v := must(audit.Verify(t.Context(), log.rechain().export(), nil)); v.GetSound() {
			t.Errorf("%s: it passes, though billing claims to have read that", name)
		}
		crossed, unread := log[len(log)-1], log[len(log)-2]
		crossed.ReadPosition, crossed.ReadHash = unread.GetReadPosition(), unread.GetReadHash()
		if v := must(audit.Verify(t.Context(), log.export(), nil)); !v.GetSound() {
			t.Errorf("%s: %v", name, v.GetFindings())
		}
	}
}
