package rpc

import (
	"bufio"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/events"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/command"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
	"github.com/ebb-scheduler/ebb/services/internal/verify/audit"
)

const (
	// maxExportChunk is well within the 4 MiB that gRPC clients take by default.
	maxExportChunk = 1 << 20
	// A rebuild is waited for until it has made no progress for this long.
	rebuildTimeout = time.Minute
	rebuildPoll    = 100 * time.Millisecond
)

// AuditLedger says how far the ledger has read the log.
type AuditLedger interface {
	Watermark(ctx context.Context) (events.Mark, error)
}

// auditing exports and backs up the log, and compares the ledger with it.
type auditing struct {
	conn     *nats.Conn
	log      *events.Log
	commands *command.Sender
	ledger   AuditLedger
	logger   *slog.Logger
}

// ExportLog implements ebb.v1.EbbService.
func (s *auditing) ExportLog(_ *ebbv1.ExportLogRequest, stream grpc.ServerStreamingServer[ebbv1.ExportChunk]) error {
	head, err := s.log.Export(stream.Context(), chunkWriter(func(data []byte) error {
		return stream.Send(&ebbv1.ExportChunk{Data: data})
	}))
	if err != nil {
		return apierror.Unavailable(err)
	}
	return stream.Send(&ebbv1.ExportChunk{Head: audit.EncodeHead("", head)})
}

// CreateBackup implements ebb.v1.EbbService.
func (s *auditing) CreateBackup(
	_ *ebbv1.CreateBackupRequest, stream grpc.ServerStreamingServer[ebbv1.BackupChunk],
) error {
	s.logger.Info("a backup, which holds secrets, is being taken", "by", authz.CallerOf(stream.Context()).Name)
	out := bufio.NewWriterSize(chunkWriter(func(data []byte) error {
		return stream.Send(&ebbv1.BackupChunk{Data: data})
	}), maxExportChunk)
	if err := backup.Take(stream.Context(), s.conn, s.log, out); err != nil {
		return apierror.Unavailable(err)
	}
	return out.Flush()
}

// A chunkWriter sends what is written to it in messages of a bounded size.
type chunkWriter func(data []byte) error

func (send chunkWriter) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, maxExportChunk) {
		// A message may not be changed once it is sent, and the caller will use its buffer again.
		if err := send(slices.Clone(chunk)); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// CompareLedger implements ebb.v1.EbbService. The ledger service compares a stretch at a time, with
// the code that derives its rows.
func (s *auditing) CompareLedger(ctx context.Context, _ *ebbv1.CompareLedgerRequest) (*ebbv1.LedgerComparison, error) {
	head, err := s.log.Head(ctx)
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	whole := &ebbv1.LedgerComparison{}
	for whole.GetPosition() < uint64(head) && len(whole.GetFindings()) < audit.MaxFindings {
		stretch := &busv1.Stretch{After: whole.GetPosition(), Through: uint64(head)}
		reply, err := s.commands.To(ctx, bus.Ledger,
			&busv1.Command{Kind: &busv1.Command_CompareLedger{CompareLedger: stretch}})
		if err != nil {
			return nil, err
		}
		part := reply.GetComparison()
		whole.Position, whole.Rows = part.GetPosition(), whole.GetRows()+part.GetRows()
		whole.Findings = append(whole.Findings, part.GetFindings()...)
	}
	whole.Findings = whole.GetFindings()[:min(len(whole.GetFindings()), audit.MaxFindings)]
	return whole, nil
}

// RebuildLedger implements ebb.v1.EbbService.
func (s *auditing) RebuildLedger(
	ctx context.Context, r *ebbv1.RebuildLedgerRequest,
) (*ebbv1.RebuildLedgerResponse, error) {
	head, err := s.log.Head(ctx)
	if err != nil {
		return nil, apierror.Unavailable(err)
	}
	if _, err := s.commands.To(ctx, bus.Ledger, &busv1.Command{
		Kind: &busv1.Command_EmptyLedger{EmptyLedger: r},
	}); err != nil {
		return nil, err
	}
	var reached events.Position
	for movedAt := time.Now(); reached < head; {
		switch mark, err := s.ledger.Watermark(ctx); {
		case ctx.Err() != nil:
			return nil, apierror.Unavailable(ctx.Err())
		case err == nil && mark.Position != reached:
			reached, movedAt = mark.Position, time.Now()
		case time.Since(movedAt) > rebuildTimeout:
			return nil, status.Errorf(codes.Unavailable,
				"the ledger has stalled at commit %d of %d; it keeps trying, and the server's log says why", reached,
				head)
		}
		select {
		case <-time.After(rebuildPoll):
		case <-ctx.Done():
		}
	}
	return &ebbv1.RebuildLedgerResponse{Position: uint64(reached)}, nil
}
