package rpc

import (
	"context"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// checkReceipt holds the log to what a node has been told of it before.
func (s *Server) checkReceipt(ctx context.Context, report *ebbv1.NodeReport) error {
	if s.receipts.Load() == nil {
		receipts, err := integrity.ReceiptsOf(ctx, s.Log)
		if err != nil {
			return unavailable(err)
		}
		s.receipts.Store(&receipts)
	}
	seen := s.receipts.Load().Read(report.GetReceipt())
	return unavailable(s.Guard.Verify(ctx, seen, "the agent of node "+report.GetInventory().GetNode()))
}
