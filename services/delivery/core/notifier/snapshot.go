package notifier

import (
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Snapshot holds the facts from which a notifier is rebuilt. It shares memory with the notifier.
type Snapshot struct {
	Config     config.Config
	Accounts   []accounts.Account
	Choices    []event.NotificationsChosen // by user
	Jobs       []*Job                      // by id
	FailedJobs []work.JobID
	Due        []event.NotificationRaised
	Counts     []Count // by user
}

// Snapshot returns the notifier's facts.
func (n *Notifier) Snapshot() Snapshot {
	s := Snapshot{
		Config: n.config, Accounts: n.directory.All(), Jobs: n.jobs.byID.Values(), FailedJobs: n.jobs.failed, Due: n.due,
	}
	for _, user := range slices.Sorted(maps.Keys(n.choices)) {
		s.Choices = append(s.Choices, event.NotificationsChosen{User: user, Choice: n.choices[user]})
	}
	for _, user := range slices.Sorted(maps.Keys(n.counts)) {
		s.Counts = append(s.Counts, n.counts[user])
	}
	return s
}

// Restore fills a new notifier from a snapshot.
func (n *Notifier) Restore(s Snapshot) {
	n.config, n.directory, n.jobs.failed, n.due = s.Config, accounts.Of(s.Accounts), s.FailedJobs, s.Due
	for _, chosen := range s.Choices {
		n.choices[chosen.User] = chosen.Choice
	}
	for _, j := range s.Jobs {
		n.jobs.byID.Set(j.ID, j)
	}
	for _, count := range s.Counts {
		n.counts[count.User] = count
	}
}
