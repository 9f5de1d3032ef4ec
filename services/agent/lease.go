package agent

import (
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/internal/record"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bootclock"
)

// rememberedReports is ample, since a lease names one of the last two reports.
const rememberedReports = 64

// A lease is the time for which workers that could be requeued may run. It counts from when the node sent a report,
// so it ends before placement thinks that it has.
type lease struct {
	start, end bootclock.Instant
	serial     uint64
}

// A leaseKeeper translates the control plane's leases to the boot clock, and keeps what the node must echo.
type leaseKeeper struct {
	file record.File[workerdir.Lease]
	held workerdir.Lease
	sent []sentReport // oldest first
}

// A sentReport is the time of a report on both clocks. A lease names its report by the wall clock, which may be set
// at any time, and so is good for nothing but a name.
type sentReport struct {
	wall time.Time
	at   bootclock.Instant
}

func loadLeaseKeeper(root workerdir.Root, logger *slog.Logger) *leaseKeeper {
	held, _, err := root.Lease().Load()
	if err != nil {
		logger.Warn("the node's last lease cannot be read; the next one will replace it", "error", err)
	}
	return &leaseKeeper{file: root.Lease(), held: held}
}

// stamp fills in a report that is about to be sent.
func (k *leaseKeeper) stamp(report *ebbv1.NodeReport) {
	report.SendTime, report.LeaseSerial, report.Receipt = timestamppb.Now(), k.held.Serial, k.held.Receipt
	k.sent = append(k.sent[max(0, len(k.sent)-rememberedReports):], sentReport{report.SendTime.AsTime(), bootclock.Now()})
}

// answersLastReport tells an answer from a lease that the node did not ask for.
func (k *leaseKeeper) answersLastReport(granted *ebbv1.Lease) bool {
	return granted != nil && len(k.sent) > 0 && k.sent[len(k.sent)-1].wall.Equal(granted.GetReportTime().AsTime())
}

// translate returns false if there is no lease, or if it names no report that the node remembers.
func (k *leaseKeeper) translate(granted *ebbv1.Lease) (lease, bool) {
	i := slices.IndexFunc(k.sent, func(r sentReport) bool { return r.wall.Equal(granted.GetReportTime().AsTime()) })
	if granted == nil || i < 0 {
		return lease{}, false
	}
	start := k.sent[i].at
	return lease{start: start, end: start.Add(granted.GetDuration().AsDuration()), serial: granted.GetSerial()}, true
}

// keep records a lease and its receipt. The serial tells placement that no worker has an earlier lease any more, so
// it is echoed only if every worker has been given this one.
func (k *leaseKeeper) keep(l lease, receipt []byte, delivered bool) error {
	k.held.Renewed, k.held.Until, k.held.Serial = l.start.WallTime(), l.end.WallTime(), 0
	if delivered {
		k.held.Serial = l.serial
	}
	if len(receipt) > 0 {
		k.held.Receipt = receipt
	}
	err := k.file.StoreDurably(k.held)
	if err != nil {
		k.held.Serial = 0 // supervisors of the first release read this file
	}
	return err
}
