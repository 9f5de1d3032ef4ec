package contract

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract/slurm"
)

// Notes says where the contract that a request got is less than its user may expect.
func Notes(s *cluster.State, r work.Request, j *cluster.Job) (notes []string) {
	if r.Slurm != nil {
		notes = slurm.Notes(s, r, j.Spec)
	}
	notes = append(notes, cmp.Or(shortenedMinRuntime(s, j), cappedMinRuntime(s, r, j.Spec)), cappedNotice(r, j.Spec),
		forbiddenAddress(s, r))
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func shortenedMinRuntime(s *cluster.State, j *cluster.Job) string {
	if j.Class != work.Budgeted || s.Reservations.Of(j) != nil {
		return ""
	}
	got := s.MinRuntime(j, j.GPUs(), s.Now())
	if got == j.Protection {
		return ""
	}
	return fmt.Sprintf("if the job starts now, it is protected for %s instead of %s, because organization %s "+
		"may be promised no more than its share of %s at once", unit.FormatDuration(got), unit.FormatDuration(j.Protection),
		j.Payer.Root().Path, unit.FormatDuration(s.Config.FairShare.Window))
}

func cappedMinRuntime(s *cluster.State, r work.Request, spec work.Spec) string {
	expected := or(r.MinRuntime, r.TimeLimit)
	if r.Slurm != nil && expected == 0 { // its partition may have given it a time limit
		expected = spec.TimeLimit
	}
	most := s.Config.Jobs.MaxProtection
	if spec.Class != work.Budgeted || spec.Protection != most || expected <= most || spec.TimeLimit == most {
		return ""
	}
	fate := "evicted and run again from the start, so it should save checkpoints"
	if !spec.Requeue {
		fate = "evicted, which ends it"
	}
	return fmt.Sprintf("the job is protected for only the first %s of its %s; after that it may be %s",
		unit.FormatDuration(most), unit.FormatDuration(max(expected, spec.TimeLimit)), fate)
}

func cappedNotice(r work.Request, spec work.Spec) string {
	if or(r.Notice, 0) <= spec.Notice {
		return ""
	}
	return fmt.Sprintf("the job's notice is %s instead of %s, because that is the maximum for the class %s",
		unit.FormatDuration(spec.Notice), unit.FormatDuration(*r.Notice), spec.Class)
}

// forbiddenAddress is a note and not a refusal, since scripts carry --mail-user from other clusters.
func forbiddenAddress(s *cluster.State, r work.Request) string {
	if r.Notify == nil || r.Notify.Address == "" || s.Config.Notifications.Allowed(r.Notify.Address) != "" {
		return ""
	}
	return fmt.Sprintf("this cluster sends no email to %.80q; ebb notify shows where yours goes", r.Notify.Address)
}
