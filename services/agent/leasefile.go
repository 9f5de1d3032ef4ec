package agent

import (
	"log/slog"

	"github.com/ebb-scheduler/ebb/services/agent/core"
	"github.com/ebb-scheduler/ebb/services/agent/internal/clock"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
)

// A leaseFile keeps what the node must echo of its last lease, across restarts. When a lease ends is decided in
// package core.
type leaseFile struct {
	file record.File[workerdir.Lease]
	held workerdir.Lease
}

func loadLeaseFile(root workerdir.Root, logger *slog.Logger) *leaseFile {
	held, _, err := root.Lease().Load()
	if err != nil {
		logger.Warn("the node's last lease cannot be read; the next one will replace it", "error", err)
	}
	return &leaseFile{file: root.Lease(), held: held}
}

// store records a lease, with the serial and the receipt to echo.
func (f *leaseFile) store(lease core.Lease, serial uint64, receipt []byte) error {
	now := clock.Now()
	f.held.Renewed, f.held.Until, f.held.Serial = now.WallTime(lease.Start), now.WallTime(lease.End), serial
	if len(receipt) > 0 {
		f.held.Receipt = receipt
	}
	err := f.file.StoreDurably(f.held)
	if err != nil {
		f.held.Serial = 0 // supervisors of the first release read this file
	}
	return err
}
