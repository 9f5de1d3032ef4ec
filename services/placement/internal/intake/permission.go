package intake

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

// ReviewPermissions holds the jobs that a new config no longer allows, and releases those that it
// allows again. They are held, not cancelled, so that a slip in the config loses nothing.
func (in *Intake) ReviewPermissions() {
	if !in.permissionsChanged {
		return
	}
	var due []*cluster.Job
	for j := range in.State.Jobs() {
		if in.permissionChange(j) != nil {
			due = append(due, j)
		}
	}
	slices.SortFunc(due, func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) })
	for _, j := range due {
		if in.CommitFull() {
			return
		}
		in.reviewPermission(j)
	}
	in.permissionsChanged = false
}

func (in *Intake) reviewPermission(j *cluster.Job) {
	switch e := in.permissionChange(j).(type) {
	case event.JobPaused:
		in.Emit(e)
		in.keepBack(j, e.Disallowed)
	case event.JobResumed:
		in.Emit(e)
	}
}

// permissionChange returns the event that brings a job in line with the config, or nil. A job that a
// person has held stays so, and is looked at when it is released.
func (in *Intake) permissionChange(j *cluster.Job) event.Event {
	if j.Pause != nil && j.Pause.Disallowed == "" {
		return nil
	}
	switch why := contract.Disallowed(in.State, j); {
	case why != "" && (j.Pause == nil || j.Pause.Disallowed != why):
		return event.JobPaused{Job: j.ID, Actor: configActor, Disallowed: why}
	case why == "" && j.Pause != nil:
		return event.JobResumed{Job: j.ID, Actor: configActor}
	}
	return nil
}

// configActor stands where a person's name would, as in "held by cluster.yaml".
const configActor = "cluster.yaml"
