package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/billing/core"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/money"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

const (
	vision, speech work.BudgetID = 1, 2

	oneEuro = "prices: {currency: EUR, rates: [{class: spot, per_gpu_hour: 1}, {class: hp, per_gpu_hour: 1}]}"
)

// An office is billing, with a log in which the test plays placement. Times are in 2026.
type office struct {
	*testing.T
	core *core.Core
	now  time.Time
	log  []event.Commit
	jobs work.JobID
	said []string
}

func newOffice(t *testing.T, settings string) *office {
	o := &office{T: t, core: core.New()}
	o.at("Jan 1 00:00").configure(settings)
	return o
}

func moment(text string) time.Time {
	t, err := time.Parse("2006 Jan 2 15:04", "2026 "+text)
	if err != nil {
		panic(err)
	}
	return t
}

// at moves the clock, and has placement say so.
func (o *office) at(text string) *office {
	o.now = moment(text)
	o.place(event.DemandSampled{})
	return o
}

func (o *office) configure(settings string) {
	c, err := clusterfile.Parse([]byte("budgets: [{name: vision}, {name: speech}]\n" + settings))
	if err != nil {
		o.Fatal(err)
	}
	c.Budgets = c.Budgets.Identify(nil, 0)
	o.place(event.ConfigApplied{Config: c})
}

// place commits an event of placement's, and restarts billing, which must make no difference.
func (o *office) place(e event.Event) {
	o.log, o.core = append(o.log, event.Commit{Time: o.now, Events: []event.Event{e}}), core.New()
	for _, commit := range o.log {
		if err := event.ApplyAll(o.core, commit.Time, commit.Events); err != nil {
			o.Fatal(err)
		}
	}
	if !o.core.Due().IsZero() {
		o.core.Charge(o.now)
	}
	o.commit(nil)
}

func (o *office) commit(err error) {
	if err != nil {
		o.say("refused: %v", err)
	}
	decided := o.core.Take()
	o.log = append(o.log, event.Commit{Time: o.now, Events: decided})
	for _, e := range decided {
		switch e := e.(type) {
		case event.ChargePosted:
			waiver := ""
			if e.Waiver != 0 {
				waiver = fmt.Sprintf(" (%s, %s forgone)", e.Waiver, e.Forgone)
			}
			o.say("%s: %g GPU-hours in %s cost %s%s, invoiced in %q",
				e.ID, e.GPUs.Hours(e.Duration), e.Month, e.Amount, waiver, e.InvoiceMonth)
		case event.InvoiceClosed:
			i := e.Invoice
			o.say("invoice %d to %s for %s: %s less %s is %s %s",
				i.Number, i.Name, i.Month, i.Charged, i.Credited, i.Total.Format(i.Digits), i.Currency)
		case event.CreditIssued:
			o.say("%s off %s for invoice %d", e.Credit.Amount, e.Draft.Month, e.Credit.Corrects)
		}
	}
}

func (o *office) say(format string, args ...any) {
	o.said = append(o.said, fmt.Sprintf(format, args...))
}

func (o *office) expect(want ...string) {
	o.Helper()
	if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(o.said, "\n")); diff != "" {
		o.Errorf("at %s (-want +got):\n%s", o.now, diff)
	}
	o.said = nil
}

// start runs 8 GPUs, as spot work if there is a guarantee.
func (o *office) start(payer work.BudgetID, guarantee time.Duration) work.Run {
	o.jobs++
	terms := work.Terms{Class: work.HP, Budget: payer, Organization: payer, GPUs: 8 * unit.GPU, Guarantee: guarantee}
	if guarantee > 0 {
		terms.Class = work.Spot
	}
	run := work.Run{Attempt: work.AttemptID{Job: o.jobs, Number: 1}, Terms: terms, PlacedAt: o.now, StartedAt: o.now}
	o.place(event.AttemptStarted{Attempt: run.Attempt, At: o.now, Terms: terms})
	return run
}

func (o *office) finish(run work.Run) { o.end(run, work.Succeeded, time.Time{}) }

func (o *office) end(run work.Run, outcome work.Outcome, notice time.Time) {
	run.Outcome, run.NoticeAt, run.EndedAt = outcome, notice, o.now
	o.place(event.AttemptEnded{Run: run})
}

func (o *office) close(month, organization string) core.Closing {
	order := core.CloseOrder{Organization: organization}
	order.Month, _ = rating.ParseMonth(month)
	closing, err := o.core.Close(o.now, order)
	o.commit(err)
	return closing
}

func (o *office) creditFirst(amount money.Micros, request string) {
	order := core.CreditOrder{Amount: amount * money.Unit, Reason: "an outage", RequestID: request}
	if first := o.core.Books().Closed(1); first != nil {
		order.Invoice = first.Key
	}
	_, err := o.core.Credit(o.now, order)
	o.commit(err)
}

func TestAnAttemptIsSplitAtTheEndOfTheMonth(t *testing.T) {
	o := newOffice(t, oneEuro)
	run := o.at("Jan 31 22:00").start(vision, 0)
	o.at("Feb 1 00:00").expect(`1.1.1: 16 GPU-hours in 2026-01 cost 16.00, invoiced in "2026-01"`)
	o.at("Feb 1 03:00").finish(run)
	o.expect(`1.1.2: 24 GPU-hours in 2026-02 cost 24.00, invoiced in "2026-02"`)
}

func TestAMonthClosesOnceTheLogHasPassedItsEndInTheZone(t *testing.T) {
	o := newOffice(t, oneEuro+"\ncalendar: {time_zone: America/New_York}")
	o.at("Jan 31 22:00").start(vision, 0)
	o.at("Feb 1 04:59")
	o.now = moment("Feb 3 00:00") // billing's own clock proves nothing
	o.close("2026-01", "")
	o.expect("refused: 2026-01 ends at 2026-02-01 00:00:00 (America/New_York), and the log has only reached 2026-01-31 23:59:00; close it once it has passed that")
	o.at("Feb 3 00:00").close("2026-01", "")
	o.close("2026-01", "")
	o.expect(`1.1.1: 56 GPU-hours in 2026-01 cost 56.00, invoiced in "2026-01"`,
		"invoice 1 to vision for 2026-01: 56.00 less 0.00 is 56.00 EUR")
}

func TestAnOpenGuaranteeIsChargedOnceItSettles(t *testing.T) {
	o := newOffice(t, oneEuro)
	o.at("Jan 31 23:00").start(vision, 0)
	o.start(vision, 2*time.Hour)
	o.start(speech, 2*time.Hour)
	broken := o.start(speech, 4*time.Hour)
	if closing := o.at("Feb 1 00:59").close("", "vision"); closing.Unsettled != 1 {
		t.Errorf("%d attempts are said to be unsettled, want 1", closing.Unsettled)
	}
	o.expect(`1.1.1: 8 GPU-hours in 2026-01 cost 8.00, invoiced in "2026-01"`,
		"invoice 1 to vision for 2026-01: 8.00 less 0.00 is 8.00 EUR")
	o.at("Feb 1 01:00").expect(
		`2.1.1: 8 GPU-hours in 2026-01 cost 8.00, invoiced in "2026-02"`,
		`3.1.1: 8 GPU-hours in 2026-01 cost 8.00, invoiced in "2026-01"`)
	o.at("Feb 1 02:00").end(broken, work.Evicted, o.now)
	o.expect(
		`4.1.1: 8 GPU-hours in 2026-01 cost 0.00 (guarantee_broken, 8.00 forgone), invoiced in "2026-01"`,
		`4.1.2: 16 GPU-hours in 2026-02 cost 0.00 (guarantee_broken, 16.00 forgone), invoiced in "2026-02"`)
}

func TestWhatALostNodeDidNotRunIsTakenBack(t *testing.T) {
	o := newOffice(t, oneEuro)
	run := o.at("Jan 31 22:00").start(vision, 0)
	o.at("Feb 1 00:01").close("", "")
	o.at("Feb 1 00:30").end(run, work.NodeLost, moment("Jan 31 23:45"))
	o.at("Mar 1 00:00").close("", "")
	o.expect(
		`1.1.1: 16 GPU-hours in 2026-01 cost 16.00, invoiced in "2026-01"`,
		"invoice 1 to vision for 2026-01: 16.00 less 0.00 is 16.00 EUR",
		`1.1.2: -16 GPU-hours in 2026-01 cost -16.00, invoiced in "2026-02"`,
		`1.1.3: 14 GPU-hours in 2026-01 cost 14.00, invoiced in "2026-02"`,
		"invoice 2 to vision for 2026-02: -2.00 less 0.00 is -2.00 EUR")
}

func TestASettingChargesForSelfEvictions(t *testing.T) {
	for setting, want := range map[bool]string{false: "0.00 (guarantee_broken, 4.00 forgone)", true: "4.00"} {
		o := newOffice(t,
			fmt.Sprintf("prices: {currency: EUR, charge_self_evictions: %t, rates: [{class: spot, per_gpu_hour: 1}]}",
				setting))
		own, others := o.start(vision, time.Hour), o.start(vision, time.Hour)
		own.SelfEvicted = true
		o.at("Jan 1 00:30").end(own, work.Evicted, o.now)
		o.end(others, work.Evicted, o.now)
		o.expect(
			`1.1.1: 4 GPU-hours in 2026-01 cost `+want+`, invoiced in "2026-01"`,
			`2.1.1: 4 GPU-hours in 2026-01 cost 0.00 (guarantee_broken, 4.00 forgone), invoiced in "2026-01"`)
	}
}

func TestNothingIsInvoicedAtSamplePrices(t *testing.T) {
	o := newOffice(t, "")
	run := o.start(vision, time.Hour)
	o.at("Jan 1 00:30").configure(oneEuro)
	o.at("Jan 1 01:00").finish(run)
	o.at("Feb 1 00:00").close("", "")
	o.expect(`1.1.1: 8 GPU-hours in 2026-01 cost 4.80, invoiced in ""`)
}

func TestAnInvoiceIsRoundedOnceAndForOneCurrency(t *testing.T) {
	o := newOffice(t, "prices: {currency: JPY, rates: [{class: hp, per_gpu_hour: 0.05}]}")
	runs := []work.Run{o.start(vision, 0), o.start(vision, 0)}
	o.at("Jan 1 00:30").configure(oneEuro)
	runs = append(runs, o.start(vision, 0))
	for _, run := range runs {
		o.at("Jan 1 01:00").finish(run)
	}
	o.said = nil
	o.at("Feb 1 00:00").close("", "")
	o.expect("invoice 1 to vision for 2026-01: 4.00 less 0.00 is 4.00 EUR",
		"invoice 2 to vision for 2026-01: 0.80 less 0.00 is 1 JPY")
}

func TestACreditCorrectsAnInvoiceInTheNext(t *testing.T) {
	o := newOffice(t, oneEuro)
	o.at("Jan 31 22:00").start(vision, 0)
	o.at("Mar 1 00:00").said = nil
	o.creditFirst(5, "")
	o.close("2026-02", "")
	o.close("2026-01", "")
	o.expect(
		"refused: there is no such invoice",
		"refused: vision still has a draft for 2026-01; months are closed in order",
		"invoice 1 to vision for 2026-01: 16.00 less 0.00 is 16.00 EUR")
	o.creditFirst(10, "once")
	o.at("Mar 2 00:00").creditFirst(10, "once")
	o.creditFirst(10, "again")
	o.creditFirst(-11, "")
	o.creditFirst(-4, "")
	o.close("", "")
	o.expect(
		"10.00 off 2026-02 for invoice 1",
		"refused: invoice 1 charged 16.00 EUR, of which 6.00 is left to credit",
		"refused: invoice 1 has 10.00 EUR of credit to take back",
		"-4.00 off 2026-02 for invoice 1",
		"invoice 2 to vision for 2026-02: 5376.00 less 6.00 is 5370.00 EUR")
}

func TestAChangeOfZoneChargesNoSecondTwice(t *testing.T) {
	o := newOffice(t, oneEuro)
	run := o.at("Jan 31 22:00").start(vision, 0)
	o.at("Feb 1 01:00").configure(oneEuro + "\ncalendar: {time_zone: America/New_York}")
	o.at("Feb 1 06:00").finish(run)
	o.expect(
		`1.1.1: 16 GPU-hours in 2026-01 cost 16.00, invoiced in "2026-01"`,
		`1.1.2: 40 GPU-hours in 2026-01 cost 40.00, invoiced in "2026-01"`,
		`1.1.3: 8 GPU-hours in 2026-02 cost 8.00, invoiced in "2026-02"`)
}

func TestAFreezeThatIsReportedLateIsTakenOffTheMonthThatItFellIn(t *testing.T) {
	o := newOffice(t, oneEuro)
	run := o.at("Jan 31 20:00").start(vision, 0)
	o.at("Feb 1 02:00")
	o.expect(`1.1.1: 32 GPU-hours in 2026-01 cost 32.00, invoiced in "2026-01"`)

	run.Interruptions = work.Interruptions{{Start: moment("Jan 31 23:00"), Duration: 3 * time.Hour}}
	o.place(event.AttemptInterrupted{Attempt: run.Attempt, Interruption: run.Interruptions[0]})
	o.at("Feb 1 04:00").finish(run)
	o.expect(
		`1.1.2: -32 GPU-hours in 2026-01 cost -32.00, invoiced in "2026-01"`,
		`1.1.3: 24 GPU-hours in 2026-01 cost 24.00, invoiced in "2026-01"`,
		`1.1.4: 16 GPU-hours in 2026-02 cost 16.00, invoiced in "2026-02"`)
}

func TestAMonthIsNotOverBecauseTheLogsTimeIsAhead(t *testing.T) {
	o := newOffice(t, oneEuro)
	run := o.at("Jan 31 20:00").start(vision, 0)
	o.at("Jan 31 21:00").finish(run)
	o.at("Feb 1 00:03")
	if closing, err := o.core.Close(o.now, core.CloseOrder{Before: moment("Jan 31 23:56")}); err != nil ||
		len(closing.Invoices) > 0 {
		t.Errorf("four minutes before its end, January gives %v and %v", closing.Invoices, err)
	}
}
