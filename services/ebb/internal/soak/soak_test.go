// Package soak_test runs billing and the ledger through three months of seeded activity, on a real NATS server and a
// real ClickHouse engine. It checks the invoices against a sum that is computed independently.
package soak_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/billing"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/clock"
	natsadapter "github.com/ebb-scheduler/ebb/services/internal/runtime/nats"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/shell"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/natstest"
	"github.com/ebb-scheduler/ebb/services/ledger"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == engine.ChildCommand {
		panic(engine.Serve(os.Args[2:]))
	}
	m.Run()
}

// A process can be stopped, wherever it is, and started again.
type process struct {
	run  func(context.Context)
	stop func()
}

func start(t *testing.T, run func(context.Context)) *process {
	p := &process{run: run, stop: func() {}}
	t.Cleanup(func() { p.stop() })
	p.restart(t)
	return p
}

func (p *process) restart(t *testing.T) {
	p.stop()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.run(ctx) })
	p.stop = func() { cancel(); running.Wait() }
}

type firm struct {
	*testing.T
	conn            *nats.Conn
	log             *events.Log
	warehouse       *warehouse.Warehouse
	billing, ledger *process
	closed          invoice.Number
}

func newFirm(t *testing.T) *firm {
	must(engine.Library(t.Context(), slog.Default()))
	clickHouse := engine.New(t.TempDir(), natstest.Logger(t))
	start(t, clickHouse.Run)
	clickHouse.Await(t.Context())
	f := &firm{T: t, warehouse: must(warehouse.Open(clickHouse.Options()))}
	t.Cleanup(func() { _ = f.warehouse.Close() })
	f.conn, f.log = natstest.Start(t)
	f.billing = start(t, func(ctx context.Context) {
		s := &shell.Shell{
			Name: bus.Billing, New: func() shell.Service { return billing.New() },
			Log: natsadapter.Log(f.log), Bus: natsadapter.Bus(f.conn), Clock: clock.System, Logger: natstest.Logger(t),
		}
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	f.ledger = start(t, func(ctx context.Context) {
		(&ledger.Service{
			Log: f.log, Bus: natsadapter.Bus(f.conn), Clock: clock.System,
			Warehouse: f.warehouse, Logger: natstest.Logger(t),
		}).Run(ctx)
	})
	return f
}

// command sends one until billing has caught up far enough to take it.
func (f *firm) command(command *busv1.Command) *busv1.Reply {
	for range time.Tick(10 * time.Millisecond) {
		reply, err := bus.Billing.Call(f.Context(), natsadapter.Caller(f.conn), command)
		switch code := status.Code(err); {
		case code == codes.OK:
			return reply
		case f.Failed() || (code != codes.Unavailable && code != codes.FailedPrecondition):
			f.Fatal(err)
		}
	}
	return nil
}

func (f *firm) close(month string) {
	for more := true; more; {
		closing := f.command(&busv1.Command{
			Kind: &busv1.Command_CloseInvoices{CloseInvoices: &ebbv1.CloseInvoicesRequest{Month: month}},
		}).GetClosing()
		f.closed, more = f.closed+invoice.Number(len(closing.GetClosed().GetInvoices())), closing.GetMore()
	}
}

func (f *firm) awaitLedger() uint64 {
	head := must(f.log.Head(f.Context()))
	for range time.Tick(20 * time.Millisecond) {
		if mark, _ := f.warehouse.Watermark(f.Context()); mark.Position >= head {
			break
		}
	}
	return uint64(head)
}

// redeliver has the ledger forget how far it has got, so that it is sent every commit again.
func (f *firm) redeliver() {
	f.awaitLedger()
	f.ledger.stop()
	if err := f.warehouse.Conn.Exec(f.Context(), "TRUNCATE TABLE watermark"); err != nil {
		f.Fatal(err)
	}
	f.ledger.restart(f.T)
}

const credited = 12_345_678

// closeJanuary does not wait for the guarantees and lost nodes that are still open, and gives
// every command twice, with a restart in between.
func (f *firm) closeJanuary() {
	for range 2 {
		f.close("2025-01")
		f.command(&busv1.Command{Kind: &busv1.Command_Credit{Credit: &busv1.CreditOrder{
			OrganizationId: 1, Month: "2025-01", Currency: "EUR", AmountMicros: credited, Reason: "an outage", RequestId: "once",
		}}})
		f.billing.restart(f.T)
	}
	f.redeliver()
}

func TestInvoicesEqualAnIndependentSum(t *testing.T) {
	f, random := newFirm(t), rand.New(rand.NewPCG(6, 17))
	runs := drawRuns(random)
	placement := must(f.log.Lead(t.Context(), string(bus.Placement), opening, events.Mark{}))
	for _, commit := range placementsLog(runs) {
		if err := placement.Append(t.Context(), commit.Time, events.Mark{},
			codec.Each(commit.Events, codec.EncodeEvent)); err != nil {
			t.Fatal(err)
		}
		switch luck := random.IntN(300); {
		case commit.Time.Equal(opening.AddDate(0, 1, 0)):
			f.closeJanuary()
		case luck == 0:
			f.billing.restart(t)
		case luck < 4:
			f.ledger.restart(t)
		}
	}
	f.close("2025-02")
	f.close("2025-03")

	position, got, late := f.awaitLedger(), map[use]cost{}, 0
	for number := range f.closed {
		i := must(f.warehouse.Invoice(t.Context(), position, number+1))
		var due int64
		for _, line := range i.Lines {
			key := use{i.Organization, line.Month.String()}
			got[key], due = cost{got[key].Charged + int64(line.Amount), got[key].Forgone + int64(line.Forgone)},
				due+int64(line.Amount)
			if line.Month != i.Month {
				late++
			}
		}
		if i.Organization == work.BudgetID(1) && i.Month.String() == "2025-02" {
			due -= credited
		}
		if cents := (due + 5000) / 10_000; int64(i.Total) != cents*10_000 {
			t.Errorf("invoice %d comes to %s, want %d cents", i.Number, i.Total, cents)
		}
	}
	if diff := cmp.Diff(owed(runs), got); diff != "" || f.closed != 3*organizations {
		t.Errorf("%d invoices (-owed +invoiced):\n%s", f.closed, diff)
	}

	var posted, reversals uint64
	var inLedger, invoiced int64
	for _, sum := range got {
		invoiced += sum.Charged
	}
	err := f.warehouse.Conn.QueryRow(t.Context(),
		"SELECT count(), countIf(reverses > 0), sum(amount_micros) FROM charges FINAL").Scan(&posted, &reversals,
		&inLedger)
	if err != nil || inLedger != invoiced {
		t.Errorf("the ledger's charges come to %d, and the invoices to %d: %v", inLedger, invoiced, err)
	}
	if late == 0 || reversals == 0 {
		t.Errorf("the run had %d late lines and %d reversals, so it proves less than it should", late, reversals)
	}
	t.Logf("%d attempts, %d charges with %d reversals, %d late lines, %d millionths",
		len(runs), posted, reversals, late, invoiced)
}
