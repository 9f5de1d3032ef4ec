package work

import "time"

// The variables that name the files which a worker touches to report.
const (
	CheckpointVariable = "EBB_CHECKPOINT_FILE"
	WorkingVariable    = "EBB_WORKING_FILE"
)

// CheckpointGap is the least time between two checkpoints of an attempt in the log. Reports that are
// closer, such as those of a gang's ranks, are of the same checkpoint.
const CheckpointGap = time.Minute

// Progress is what a worker has said of its work. A time is zero until it has been reported.
type Progress struct {
	CheckpointedAt time.Time // the latest
	WorkingAt      time.Time
}
