package delivery

import (
	"cmp"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/delivery/core/notifier"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
)

func (s *service) chooseNotifications(now time.Time, user string, choice *ebbv1.NotificationChoice) error {
	chosen, err := s.Notifier.Choose(user, *codec.DecodeNotify(choice))
	if err := cmp.Or(codec.CheckNotify(choice), err); err != nil {
		return err
	}
	if current, _ := s.Notifier.Settings(user); current == chosen.Choice {
		return nil
	}
	return s.Decide(now, chosen)
}

func (s *service) notifications(user string) *busv1.Reply {
	choice, address := s.Notifier.Settings(user)
	return &busv1.Reply{Kind: &busv1.Reply_Notifications{Notifications: &ebbv1.Notifications{
		Choice: codec.EncodeNotify(&choice), Address: address, ClusterSendsEmail: s.Notifier.Enabled,
	}}}
}

func encodeNotifier(s notifier.Snapshot) *snapshotv1.Notifier {
	encoded := &snapshotv1.Notifier{
		Accounts:   codec.Each(s.Accounts, codec.EncodeAccount),
		Choices:    codec.Each(s.Choices, codec.EncodeChosen),
		FailedJobs: codec.Each(s.FailedJobs, func(id work.JobID) uint64 { return uint64(id) }),
		Due:        codec.Each(s.Due, codec.EncodeNotification),
		Jobs: codec.Each(s.Jobs, func(j *notifier.Job) *snapshotv1.WatchedJob {
			return &snapshotv1.WatchedJob{
				Job: uint64(j.ID), Size: uint32(j.Size), User: j.User, Name: j.Name, Choice: codec.EncodeNotify(j.Choice),
				Seen: codec.EncodeOccasions(j.Seen), Succeeded: uint32(j.Succeeded), Failed: uint32(j.Failed),
				Cancelled: uint32(j.Cancelled), Evictions: uint32(j.Evictions),
			}
		}),
		Counts: codec.Each(s.Counts, func(c notifier.Count) *snapshotv1.EmailCount {
			return &snapshotv1.EmailCount{User: c.User, StartTime: codec.EncodeTime(c.Since), Emails: uint32(c.Emails)}
		}),
	}
	if s.Config.Notifications.AllowsAny() {
		encoded.Config = codec.EncodeConfig(s.Config)
	}
	return encoded
}

func decodeNotifier(n *snapshotv1.Notifier) notifier.Snapshot {
	s := notifier.Snapshot{
		Accounts:   codec.Each(n.GetAccounts(), codec.DecodeAccount),
		Choices:    codec.Each(n.GetChoices(), codec.DecodeChosen),
		FailedJobs: codec.Each(n.GetFailedJobs(), func(id uint64) work.JobID { return work.JobID(id) }),
		Due:        codec.Each(n.GetDue(), codec.DecodeNotification),
		Jobs: codec.Each(n.GetJobs(), func(j *snapshotv1.WatchedJob) *notifier.Job {
			return &notifier.Job{
				ID: work.JobID(j.GetJob()), Size: int(j.GetSize()), User: j.GetUser(), Name: j.GetName(),
				Choice: codec.DecodeNotify(j.GetChoice()), Seen: codec.DecodeOccasions(j.GetSeen()),
				Succeeded: int(j.GetSucceeded()), Failed: int(j.GetFailed()), Cancelled: int(j.GetCancelled()),
				Evictions: int(j.GetEvictions()),
			}
		}),
		Counts: codec.Each(n.GetCounts(), func(c *snapshotv1.EmailCount) notifier.Count {
			return notifier.Count{User: c.GetUser(), Since: codec.DecodeTime(c.GetStartTime()), Emails: int(c.GetEmails())}
		}),
	}
	if n.GetConfig() != nil {
		s.Config = codec.DecodeConfig(n.GetConfig())
	}
	return s
}
