package delivery

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/services/delivery/core/notifier"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func TestEmailsAreLimitedAndSurviveSnapshots(t *testing.T) {
	s, now := NewState(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	apply := func(events ...event.Event) {
		t.Helper()
		if err := event.ApplyAll(s, now, events); err != nil {
			t.Fatal(err)
		}
		saved, err := s.MarshalBinary()
		s = NewState()
		if err := errors.Join(err, s.UnmarshalBinary(saved)); err != nil {
			t.Fatal(err)
		}
	}
	fail := func(id work.JobID) {
		apply(event.JobSubmitted{Job: id, Spec: work.Spec{User: "ada"}})
		apply(event.JobEnded{Job: id, Ending: work.JobFailed, Reason: "it crashed"})
	}
	rules := config.Default()
	rules.Notifications.DefaultDomain = "lab.example"
	apply(event.ConfigApplied{Revision: 1, Config: rules},
		event.NotificationsChosen{User: "ada", Choice: work.Notify{Occasions: work.Occasions(0).With(work.OnEnd)}})
	fail(1)
	if due := s.Notifier.Due(); len(due) > 0 {
		t.Fatalf("without an email destination, %v is due", due)
	}

	apply(event.DestinationSet{Name: "mail", Revision: 1, Kind: event.ToEmail})
	for id := range work.JobID(notifier.MaxPerHour + 5) {
		fail(2 + id)
	}
	due := s.Notifier.Due()
	if len(due) != notifier.MaxPerHour || !strings.Contains(due[len(due)-1].Text, "no more until 2026-01-01 01:00") {
		t.Fatalf("%d emails are due, and the last is %v", len(due), due[len(due)-1])
	}
	for _, raised := range due {
		apply(raised)
	}

	now = now.Add(time.Hour)
	apply(event.JobReopened{Job: 2})
	apply(event.JobEnded{Job: 2, Ending: work.JobSucceeded})
	if due := s.Notifier.Due(); len(due) != 1 || due[0].Subject != "Job 2 succeeded" || due[0].Address != "ada@lab.example" {
		t.Errorf("after a requeue, %v is due", due)
	}
}
