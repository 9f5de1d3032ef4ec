package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/nats/localnats"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
	placement "github.com/ebb-scheduler/ebb/services/placement/core"
)

const pricedCluster = `
policy: open
calendar: {time_zone: Europe/Berlin}
budgets:
  - {name: vision, hp_limit: 8, managers: [mia], children: [{name: robots, hp_limit: 8, managers: [rob]}]}
  - {name: speech}
prices:
  currency: EUR
  rates: [{class: spot, per_gpu_hour: 0.50}, {class: hp, per_gpu_hour: 1.234567}]
`

// A past is placement at work on one node, long ago, writing a real log.
type past struct {
	*placement.Core
	t      *testing.T
	writer *events.Writer
	now    time.Time
}

func (p *past) commit() {
	p.Tick(p.now)
	if err := p.writer.Append(p.t.Context(), p.now, events.Mark{}, codec.Each(p.Take(), codec.EncodeEvent)); err != nil {
		p.t.Fatal(err)
	}
}

func (p *past) hear(workers ...work.WorkerReport) {
	node := work.Inventory{
		Node: "old", AgentID: "a", Pool: "=1+1", Devices: strings.Fields("a b c d e f g h"), CPUs: 8 * unit.CPU,
		Memory: 8 * unit.GiB,
	}
	must(p.Heartbeat(p.now, placement.Report{Inventory: node, Workers: workers}))
	p.commit()
}

func (p *past) submit(budget, user string, class work.Class) {
	must(p.Submit(p.now, work.Request{
		Budget: budget, User: user, Class: class, TotalGPUs: new(8 * unit.GPU), NoRequeue: true,
		Command: []string{"train"},
	}))
	p.commit()
}

// run lets a job's worker run for a time, and returns how to have it exit.
func (p *past) run(job work.JobID, held time.Duration) (exit func()) {
	worker := work.WorkerReport{WorkerID: work.WorkerID{Attempt: work.AttemptID{Job: job, Number: 1}}, StartedAt: p.now}
	p.hear(worker)
	p.now = p.now.Add(held)
	p.hear(worker)
	return func() {
		worker.Exit, worker.ExitedAt = work.Exited, p.now
		p.hear(worker)
	}
}

// writePast leaves three attempts around the end of January 2026 for billing to find.
func (c *cluster) writePast() {
	server := must(localnats.Start(c.path("data/nats"), natstest.Logger(c.t)))
	defer server.Stop()
	p := &past{Core: placement.New(), t: c.t, now: must(time.Parse(time.RFC3339, "2026-01-31T19:30:00+01:00"))}
	p.writer = must(must(events.Create(c.t.Context(), server.Conn, 1)).Lead(c.t.Context(), string(bus.Placement), p.now,
		events.Mark{}))
	p.Lead(p.now)
	must(p.Configure(p.now, must(clusterfile.Parse([]byte(pricedCluster))), "admin", ""))
	p.hear()

	p.submit("speech", "sam", work.Spot)
	p.run(1, 2*time.Hour)()
	p.submit("vision/robots", "rob", work.Spot)
	exit := p.run(2, 30*time.Minute)
	p.submit("vision", "mia", work.HP)
	exit()
	p.run(3, 5*time.Hour)()
}

func TestInvoicesFromDraftToRebuiltLedger(t *testing.T) {
	c := newCluster(t)
	c.writePast()
	c.start().script("testdata/billing/invoices.txtar")

	for path, want := range map[string][]string{
		"/v1/invoices?page_size=2": {"1", "2", "3"},
		"/v1/organizations/vision/invoice/charges?month=2026-01&page_size=1": {"2.1.1", "3.1.1"},
	} {
		if got := c.pageThrough(path); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", path, got, want)
		}
	}

	reports := func() string {
		return c.ebb("invoice", "-o", "focus") + c.ebb("invoice", "-o", "html") + c.ebb("invoice", "charges", "1") +
			c.ebb("usage", "-o", "focus")
	}
	before := reports()
	c.stopAndAudit()
	if err := os.Rename(c.path("data/clickhouse"), c.path("dropped")); err != nil {
		t.Fatal(err)
	}
	c.start()
	eventually(t, "the ledger is rebuilt", func() bool {
		_, _, code := c.try("invoice")
		return code == 0
	})
	if after := reports(); after != before {
		t.Errorf("the rebuilt ledger differs: %s", cmp.Diff(before, after))
	}
}

// pageThrough returns the numbers of the invoices, or the ids of the charges, that a route lists.
func (c *cluster) pageThrough(path string) (listed []string) {
	for token, more := "", true; more; more = token != "" {
		_, body := c.request(http.MethodGet, path+"&page_token="+token, c.token("admin"), "")
		if strings.Contains(path, "/charges") {
			page := decode[ebbv1.ListChargesResponse](c.t, body)
			listed, token = append(listed, codec.Each(page.GetCharges(), (*ebbv1.Charge).GetId)...),
				page.GetNextPageToken()
			continue
		}
		page := decode[ebbv1.ListInvoicesResponse](c.t, body)
		for _, i := range page.GetInvoices() {
			if i.GetNumber() != 0 {
				listed = append(listed, strconv.Itoa(int(i.GetNumber())))
			}
		}
		token = page.GetNextPageToken()
	}
	return listed
}

func TestADraftIsCreditedAndStaysWithinItsChargesOnceClosed(t *testing.T) {
	c := newCluster(t)
	c.writePast()
	c.start()
	eventually(t, "there is a draft", func() bool { return strings.Contains(c.ebb("invoice"), "speech") })
	c.fails(2, "the draft charged 8.00 EUR", "invoice", "credit", "speech", "--amount", "9", "--reason", "too much")
	c.ebb("invoice", "credit", "speech", "--amount", "3", "--reason", "goodwill")
	c.ebb("invoice", "close", "2026-01", "--organization", "speech")
	if closed := decode[ebbv1.Invoice](t, c.ebb("invoice", "show", "1", "-o", "json")); closed.GetTotalMicros() != 5_000_000 {
		t.Errorf("the invoice is %v", closed)
	}
	c.fails(2, "of which 5.00 is left", "invoice", "credit", "1", "--amount", "6", "--reason", "too much")
	c.stopAndAudit()
}

func TestAChangeOfCurrencyRelabelsNoSpending(t *testing.T) {
	c := newCluster(t)
	const prices = "budgets: [{name: default, hp_limit: 4, spending_limit: 1000000000}]\n" +
		"prices: {currency: %s, rates: [{class: hp, per_gpu_hour: %d}]}"
	c.start("--config", c.write("cluster.yaml", fmt.Sprintf(prices, "EUR", 360_000)))
	spending := func() *ebbv1.Spending { return decode[ebbv1.Shares](t, c.ebb("shares", "-o", "json")).GetSpending() }
	ended, running := c.submit("--class hp --time 1h", "await first"), c.submit("--class hp --time 1h", "await second")
	c.awaitState(running, ebbv1.State_STATE_RUNNING)
	eventually(t, "euros are spent", func() bool { return spending().GetSpentMicros() > 200_000_000 })
	c.write("first", "")
	c.rated(ended)

	c.ebb("apply", "--prune", "-f", c.write("cluster.yaml", fmt.Sprintf(prices, "JPY", 3600)))
	c.write("second", "")
	c.rated(running)
	inYen := c.submit("--class hp --time 1h", "true")
	c.awaitState(inYen, ebbv1.State_STATE_SUCCEEDED)
	if want, got := c.rated(inYen)[0].GetChargeMicros(), spending(); got.GetSpentMicros() != want ||
		got.GetCurrency() != "JPY" || got.GetRestartTime() == nil {
		t.Errorf("the spending is %v, want %d millionths of a yen", got, want)
	}
	c.stopAndAudit()
}
