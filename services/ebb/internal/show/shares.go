package show

import (
	"fmt"
	"io"
	"path"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Shares writes the budget tree of each pool.
func Shares(w io.Writer, shares *ebbv1.Shares) error {
	rows := [][]string{{"POOL", "BUDGET", "SHARE", "OF POOL", "OWED", "DELIVERED", "PROMISED", "UNALLOCATED", "STANDING", "DEBUG LEFT"}}
	for _, r := range shares.GetRows() {
		name, share, standing := path.Base(r.GetBudget()), number(r.GetShare()), "unused"
		if r.GetUser() != "" {
			name, share = "  @"+r.GetUser(), ""
		}
		if r.Standing != nil {
			standing = hundredths(r.GetStanding())
		}
		rows = append(rows, []string{
			r.GetPool(), strings.Repeat("  ", strings.Count(r.GetBudget(), "/")) + name, share, percent(r.GetFraction()),
			gpuHours(r.OwedGpuHours), gpuHours(&r.DeliveredGpuHours), gpuHours(&r.PromisedGpuHours), gpuHours(&r.UnallocatedGpuHours),
			standing, gpuHours(r.DebugGpuHoursLeft),
		})
	}
	if err := Table(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nGPU-hours in the last %s. Among siblings the higher standing goes first, and below 1 is over its share.\n", duration(shares.GetWindow()))
	return err
}

func gpuHours(hours *float64) string {
	if hours == nil {
		return ""
	}
	return hundredths(*hours)
}
