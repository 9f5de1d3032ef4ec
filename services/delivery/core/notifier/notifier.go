// Package notifier decides which emails to send, and composes them. It tracks the jobs whose users have asked for
// email.
package notifier

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

const (
	// MaxPerHour is how many emails one user is sent in an hour. The rest are dropped.
	MaxPerHour = 100
	// maxUsers bounds the users who have settings.
	maxUsers = 100_000
	// maxPerCommit keeps a backlog of emails from passing the log's limit on a commit.
	maxPerCommit = 1000
)

// A Notifier folds the log into the emails that are due.
type Notifier struct {
	// Enabled is whether the cluster has an email destination. Without one, no email becomes due.
	Enabled bool

	config    config.Config
	directory accounts.Directory
	choices   map[string]work.Notify
	jobs      watchedJobs
	due       []event.NotificationRaised // oldest first
	counts    map[string]Count
}

// A Count is how many emails have become due for a user since a time.
type Count struct {
	User   string
	Since  time.Time
	Emails int
}

// New returns the notifier of an empty log.
func New() *Notifier {
	return &Notifier{choices: map[string]work.Notify{}, counts: map[string]Count{}}
}

// Apply folds one event that was committed at a time.
func (n *Notifier) Apply(at time.Time, e event.Event) {
	n.directory.Apply(e)
	switch e := e.(type) {
	case event.ConfigApplied:
		n.config = config.Config{} // snapshots from before there were notifications have none either
		if e.Config.Notifications.AllowsAny() {
			n.config = e.Config
		}
	case event.NotificationsChosen:
		n.choices[e.User] = e.Choice
		if e.Choice == (work.Notify{}) {
			delete(n.choices, e.User)
		}
	case event.NotificationRaised:
		// The wording is not compared, since another release may have written it.
		if i := slices.IndexFunc(n.due, func(d event.NotificationRaised) bool {
			return d.User == e.User && d.Occasion == e.Occasion && d.Job == e.Job
		}); i >= 0 {
			n.due = n.due[i+1:] // emails are raised in order, so any before it were passed over
		}
	case event.SpendingNearedLimit:
		n.warnManagers(at, e)
	case event.JobSubmitted:
		if n.Enabled && !e.Follows() && n.choiceOf(e.Spec.User, e.Notify).Occasions&^budgetOnly != 0 {
			n.jobs.watch(e)
		}
	default:
		if j := n.jobs.find(event.JobOf(e)); j != nil {
			n.follow(at, j, e)
		}
	}
}

var budgetOnly = work.Occasions(0).With(work.OnBudget)

// Due returns the next emails to record in the log.
func (n *Notifier) Due() []event.NotificationRaised { return n.due[:min(len(n.due), maxPerCommit)] }

// Choose returns the event that changes a user's settings. Its error is a refusal.
func (n *Notifier) Choose(user string, choice work.Notify) (event.NotificationsChosen, error) {
	_, known := n.choices[user]
	switch {
	case choice.Address != "" && n.config.Notifications.Allowed(choice.Address) == "":
		return event.NotificationsChosen{}, refusal.Invalid.Errorf(
			"this cluster sends no email to %.80q; use an address that notifications in ebb config allows", choice.Address)
	case !known && len(n.choices) >= maxUsers:
		return event.NotificationsChosen{}, refusal.Full.Errorf("the cluster has settings for its limit of %d users", maxUsers)
	}
	return event.NotificationsChosen{User: user, Choice: choice}, nil
}

// Settings returns a user's choice, and the address that their email goes to, which is empty if there is none.
func (n *Notifier) Settings(user string) (choice work.Notify, address string) {
	return n.choices[user], n.address(user, "")
}

func (n *Notifier) choiceOf(user string, forJob *work.Notify) work.Notify {
	if forJob != nil {
		return *forJob
	}
	return n.choices[user]
}

// address returns the first that is allowed of a job's address, the user's own, the provider's and the user's name.
func (n *Notifier) address(user, forJob string) string {
	account, _ := n.directory.Get(user)
	for _, text := range []string{forJob, n.choices[user].Address, account.Email, user} {
		if address := n.config.Notifications.Allowed(text); address != "" {
			return address
		}
	}
	return ""
}

// raise makes an email due, if its user wants it and has not had too many.
func (n *Notifier) raise(at time.Time, choice work.Notify, email event.NotificationRaised) {
	email.Address = n.address(email.User, choice.Address)
	wanted := choice.Occasions.Has(email.Occasion) || (email.Occasion == work.OnFailure && choice.Occasions.Has(work.OnEnd))
	count := n.counts[email.User]
	if at.Sub(count.Since) >= time.Hour {
		count = Count{User: email.User, Since: at}
	}
	if !n.Enabled || !wanted || email.Address == "" || count.Emails >= MaxPerHour {
		return
	}
	count.Emails++
	if count.Emails == MaxPerHour {
		email.Text += fmt.Sprintf("\nYou have had %d emails within an hour, so Ebb sends you no more until %s.\n",
			MaxPerHour, n.clock(count.Since.Add(time.Hour)))
	}
	n.due, n.counts[email.User] = append(n.due, email), count
}

func (n *Notifier) clock(t time.Time) string {
	return t.In(n.config.Calendar.Location()).Format("2006-01-02 15:04 MST")
}

// warnManagers tells the managers of a budget and of those above it.
func (n *Notifier) warnManagers(at time.Time, e event.SpendingNearedLimit) {
	budgets := n.config.Budgets
	i := slices.IndexFunc(budgets, func(b config.Budget) bool { return b.ID == e.Budget })
	if i < 0 {
		return
	}
	path, prices := budgets[i].Path, n.config.Prices
	lineage := slices.DeleteFunc(slices.Clone(budgets), func(b config.Budget) bool {
		return !strings.HasPrefix(path+"/", b.Path+"/")
	})
	for _, user := range slices.Sorted(maps.Keys(n.choices)) {
		person := n.directory.Person(user)
		if !slices.ContainsFunc(lineage, func(b config.Budget) bool { return person.In(b.Managers) }) {
			continue
		}
		n.raise(at, n.choices[user], event.NotificationRaised{
			User: user, Occasion: work.OnBudget, Subject: "Budget " + path + " is near its spending limit",
			Text: fmt.Sprintf("Budget %s has spent or promised %s of its monthly limit of %s.\n"+
				"At the limit, jobs that cost money wait, and those past their protection are evicted.\n\n"+
				"For the figures, run: ebb shares\n", path, prices.Format(e.Committed), prices.Format(e.Limit)),
		})
	}
}
