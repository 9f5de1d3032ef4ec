// Package rpc implements ebb.v1.EbbService, the API for users, with one type for each resource. Commands go to the
// service that handles them. Reads come from the view, or from the ledger if the data is too old for the view.
package rpc

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// Ledger is everything that the API asks of the ledger.
type Ledger interface {
	JobLedger
	InvoiceLedger
	UsageLedger
	AuditLedger
}

// Dependencies are what NewService shares out among the resources. No resource keeps them all.
type Dependencies struct {
	Caller       bus.Caller
	Conn         *nats.Conn
	Log          *events.Log
	View         *view.View
	Ledger       Ledger
	Commands     *command.Sender
	Output       *output.Store
	Environments *environment.Store
	Passes       *signin.Store
	GPULoad      *gpuload.Readings
	Disk         *diskspace.Gauge
	Logger       *slog.Logger
}

// service has no methods of its own. Each comes from one resource.
type service struct {
	ebbv1.UnsafeEbbServiceServer // so that a missing method does not compile

	*jobReader
	*jobSubmitter
	*jobChanger
	*jobOutput
	*terminals
	*eventLog
	*history
	*auditing
	*configs
	*deliveries
	*invoices
	*usage
	*nodes
	*reservations
	*capacity
	*tokens
	*users
	*consoleLinks
	*notifications
}

// NewService returns the API for users. Its methods expect a caller who has been authenticated and authorized.
func NewService(d Dependencies) ebbv1.EbbServiceServer {
	v := d.View
	finder := newJobFinder(d)
	dependent := &dependentCommands{finder: finder, commands: d.Commands}
	return &service{
		jobReader: &jobReader{view: v.Jobs, access: v.Access, finder: finder, commands: d.Commands, gpuLoad: d.GPULoad},
		jobSubmitter: &jobSubmitter{
			view: v.Jobs, finder: finder, commands: d.Commands, dependent: dependent,
			environments: d.Environments, disk: d.Disk,
		},
		jobChanger: &jobChanger{
			access: v.Access, finder: finder, commands: d.Commands, dependent: dependent, disk: d.Disk,
		},
		jobOutput: &jobOutput{view: v.Jobs, access: v.Access, finder: finder, store: d.Output},
		terminals: &terminals{conn: d.Conn, nodes: v.Nodes, finder: finder, logger: d.Logger},
		eventLog: &eventLog{
			view: v.Timeline, access: v.Access, config: v.Config, nodes: v.Nodes, log: d.Log, finder: finder,
		},
		history: &history{access: v.Access, log: d.Log, finder: finder},
		auditing: &auditing{
			conn: d.Conn, log: d.Log, commands: d.Commands, ledger: d.Ledger, logger: d.Logger,
		},
		configs:    &configs{view: v.Config, access: v.Access, log: d.Log, commands: d.Commands},
		deliveries: &deliveries{commands: d.Commands},
		invoices: &invoices{
			view: v.Billing, access: v.Access, config: v.Config, commands: d.Commands, ledger: d.Ledger,
		},
		usage:        &usage{view: v.Config, access: v.Access, ledger: d.Ledger},
		nodes:        &nodes{view: v.Nodes, commands: d.Commands, gpuLoad: d.GPULoad},
		reservations: &reservations{view: v.Reservations, commands: d.Commands},
		capacity:     &capacity{view: v.Capacity, billing: v.Billing, commands: d.Commands},
		tokens:       &tokens{view: v.Tokens, commands: d.Commands},
		users:        &users{view: v.Users},
		consoleLinks: &consoleLinks{passes: d.Passes},

		notifications: &notifications{commands: d.Commands},
	}
}

// syncView returns once the view shows the log as it stood when the call arrived.
func syncView(ctx context.Context, part interface{ Sync(context.Context) error }) error {
	return apierror.Unavailable(part.Sync(ctx))
}

// page reads a request's page size, and its token, which is a number, or 0 for the first page.
func page(size int32, token string) (int, uint64, error) {
	if size < 0 {
		return 0, 0, apierror.Invalid("page_size is %d, expected 0 to %d", size, maxPageSize)
	}
	if size == 0 {
		size = defaultPageSize
	}
	var from uint64
	if token != "" {
		var err error
		if from, err = strconv.ParseUint(token, 10, 62); err != nil {
			return 0, 0, apierror.Invalid("page_token is %.40q, expected the next_page_token of an earlier page", token)
		}
	}
	return int(min(size, maxPageSize)), from, nil
}

// durationUpTo reads a field that may be left out.
func durationUpTo(field string, given *durationpb.Duration, usual, most time.Duration) (time.Duration, error) {
	switch d := given.AsDuration(); {
	case given == nil:
		return usual, nil
	case d <= 0 || d > most:
		return 0, apierror.Invalid("%s is %s, expected a duration above zero and of at most %s",
			field, unit.FormatDuration(d), unit.FormatDuration(most))
	default:
		return d, nil
	}
}
