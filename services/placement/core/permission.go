package core

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/placement/internal/intake/contract"
)

// reviewPermissions holds the jobs that a new config no longer allows, and releases those that it
// allows again. They are held, not cancelled, so that a slip in the config loses nothing.
func (c *Core) reviewPermissions() {
	if !c.permissionsChanged {
		return
	}
	var due []*cluster.Job
	for j := range c.state.Jobs() {
		if c.permissionChange(j) != nil {
			due = append(due, j)
		}
	}
	slices.SortFunc(due, func(a, b *cluster.Job) int { return cmp.Compare(a.ID, b.ID) })
	for _, j := range due {
		if c.commitFull() {
			return
		}
		c.reviewPermission(j)
	}
	c.permissionsChanged = false
}

func (c *Core) reviewPermission(j *cluster.Job) {
	switch e := c.permissionChange(j).(type) {
	case event.JobPaused:
		c.emit(e)
		c.keepBack(j, e.Disallowed)
	case event.JobResumed:
		c.emit(e)
	}
}

// permissionChange returns the event that brings a job in line with the config, or nil. A job that a
// person has held stays so, and is looked at when it is released.
func (c *Core) permissionChange(j *cluster.Job) event.Event {
	if j.Pause != nil && j.Pause.Disallowed == "" {
		return nil
	}
	switch why := contract.Disallowed(c.state, j); {
	case why != "" && (j.Pause == nil || j.Pause.Disallowed != why):
		return event.JobPaused{Job: j.ID, Actor: configActor, Disallowed: why}
	case why == "" && j.Pause != nil:
		return event.JobResumed{Job: j.ID, Actor: configActor}
	}
	return nil
}

// configActor stands where a person's name would, as in "held by cluster.yaml".
const configActor = "cluster.yaml"
