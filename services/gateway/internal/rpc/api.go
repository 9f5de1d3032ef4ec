// Package rpc serves ebb.v1 over gRPC and REST. Commands go to placement, reads come from the
// view, and what is too old for the view comes from the ledger.
package rpc

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/environment"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/jobdata/output"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/nodesession/gpuload"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/view"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/invoice"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/diskspace"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	maxShareRows    = 200_000
)

// Ledger is what the gateway asks.
type Ledger interface {
	Usage(ctx context.Context, asOf uint64, q warehouse.UsageQuery) ([]warehouse.UsageRow, error)
	Invoices(ctx context.Context, asOf uint64, numbers []invoice.Number) ([]invoice.Invoice, error)
	Invoice(ctx context.Context, asOf uint64, number invoice.Number) (invoice.Invoice, error)
	Charges(ctx context.Context, asOf uint64, q warehouse.ChargeQuery) ([]rating.Posting, error)
	Stories(ctx context.Context, asOf uint64, jobs []work.JobID, into event.Folder) error
	Watermark(ctx context.Context) (events.Mark, error)
}

// Server implements both services of ebb.v1.
type Server struct {
	ebbv1.UnimplementedEbbServiceServer
	ebbv1.UnimplementedAgentServiceServer

	Conn         *nats.Conn
	Log          *events.Log
	View         *view.View
	Output       *output.Store
	Environments *environment.Store
	Passes       *signin.Store
	Ledger       Ledger
	Headroom     *diskspace.Gauge
	Guard        *integrity.Guard
	Logger       *slog.Logger
	// Stopping closes to end the calls that would otherwise stay open.
	Stopping <-chan struct{}

	Telemetry gpuload.Readings

	folds     folds
	admission limiter
	leaving   atomic.Bool // since ExtendLeases
	receipts  atomic.Pointer[integrity.Receipts]
}

// command has placement decide, and returns once the view shows the effect.
func (s *Server) command(ctx context.Context, command *busv1.Command) (*busv1.Reply, error) {
	done, err := s.admission.queue(ctx, command)
	if err != nil {
		return nil, err
	}
	defer done()
	return s.commandTo(ctx, bus.Placement, command)
}

func (s *Server) commandTo(ctx context.Context, service bus.Service, command *busv1.Command) (*busv1.Reply, error) {
	command.Actor, command.Role = caller(ctx).Name, ebbv1.Role(caller(ctx).Role)
	reply, err := service.Call(ctx, s.Conn, command)
	if err != nil {
		return nil, err
	}
	return reply, unavailable(s.View.Reach(ctx, reply.GetPosition()))
}

func (s *Server) sync(ctx context.Context) error { return unavailable(s.View.Sync(ctx)) }

// unavailable is the status of a failure that is no fault of the request.
func unavailable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// page reads a request's page size, and its token, which is a number, or 0 for the first page.
func page(size int32, token string) (int, uint64, error) {
	if size < 0 {
		return 0, 0, invalid("page_size is %d, expected 0 to %d", size, maxPageSize)
	}
	if size == 0 {
		size = defaultPageSize
	}
	var from uint64
	if token != "" {
		var err error
		if from, err = strconv.ParseUint(token, 10, 62); err != nil {
			return 0, 0, invalid("page_token is %.40q, expected the next_page_token of an earlier page", token)
		}
	}
	return int(min(size, maxPageSize)), from, nil
}

// GetQuota implements ebb.v1.EbbService. Placement answers, with the code that admits jobs.
func (s *Server) GetQuota(ctx context.Context, r *ebbv1.GetQuotaRequest) (*ebbv1.Quota, error) {
	reply, err := s.command(ctx, &busv1.Command{Kind: &busv1.Command_GetQuota{GetQuota: r}})
	return reply.GetQuota(), err
}

// GetForecast implements ebb.v1.EbbService.
func (s *Server) GetForecast(ctx context.Context, r *ebbv1.GetForecastRequest) (*ebbv1.Forecast, error) {
	pool, err := s.pool(ctx, r.GetPool())
	if err != nil {
		return nil, err
	}
	return &ebbv1.Forecast{Peaks: s.View.Forecasts(caller(ctx), pool, r.GetByOrganization())}, nil
}

// GetShares implements ebb.v1.EbbService.
func (s *Server) GetShares(ctx context.Context, r *ebbv1.GetSharesRequest) (*ebbv1.Shares, error) {
	pool, err := s.pool(ctx, r.GetPool())
	if err != nil {
		return nil, err
	}
	shares := s.View.Shares(caller(ctx), pool, r.GetByUser(), maxShareRows, time.Now())
	if shares == nil {
		return nil, invalid("that gives more than %d rows; ask for one pool, or leave the users out", maxShareRows)
	}
	shares.Spending = s.View.Spending(caller(ctx), time.Now())
	return shares, nil
}

// pool returns one that exists, or the empty name for all, with the view up to date.
func (s *Server) pool(ctx context.Context, name string) (work.Pool, error) {
	if err := s.sync(ctx); err != nil {
		return "", err
	}
	if name != "" && !s.View.HasPool(work.Pool(name)) {
		return "", invalid("pool is %.80q, expected the GPU model of one of the nodes", name)
	}
	return work.Pool(name), nil
}
