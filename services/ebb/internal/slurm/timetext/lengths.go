// Package timetext formats and parses times as Slurm's commands do.
package timetext

import (
	"fmt"
	"time"
)

// Short writes a length of time as squeue does: [[D-]H:]M:SS.
func Short(d time.Duration) string {
	days, hours, minutes, seconds := split(d)
	switch {
	case days > 0:
		return Long(d)
	case hours > 0:
		return fmt.Sprintf("%d:%02d:%02d", hours, minutes, seconds)
	}
	return fmt.Sprintf("%d:%02d", minutes, seconds)
}

// Long writes a length of time as sacct and scontrol do: [D-]HH:MM:SS.
func Long(d time.Duration) string {
	days, hours, minutes, seconds := split(d)
	if days > 0 {
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours, minutes, seconds)
	}
	return fmt.Sprintf("%02d:%02d:%02d", hours, minutes, seconds)
}

// Limit writes a time limit in one of those forms, or a word if it is zero.
func Limit(d time.Duration, form func(time.Duration) string, none string) string {
	if d == 0 {
		return none
	}
	return form(d)
}

func split(d time.Duration) (days, hours, minutes, seconds int64) {
	s := int64(max(0, d) / time.Second)
	return s / 86400, s / 3600 % 24, s / 60 % 60, s % 60
}
