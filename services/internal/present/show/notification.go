package show

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// Notifications writes which emails a user gets, and where.
func Notifications(w io.Writer, n *ebbv1.Notifications) error {
	var problem string
	switch {
	case !n.GetClusterSendsEmail():
		problem = "this cluster sends no email yet; an admin can add an email destination"
	case n.GetAddress() == "":
		problem = "you have no address that this cluster allows; set one with ebb notify --address"
	}
	return facts(w, [][]string{
		{"Email when", occasions(n.GetChoice().GetOccasions())}, {"Address", n.GetAddress()}, {"Note", problem},
	})
}

func occasions(list []ebbv1.Occasion) string {
	return cmp.Or(strings.Join(codec.Each(list, func(o ebbv1.Occasion) string { return Word(o) }), ", "), "never")
}

func ofNotification(e event.Event) string {
	switch e := e.(type) {
	case event.NotificationsChosen:
		return e.User + ": " + occasions(codec.EncodeOccasions(e.Choice.Occasions))
	case event.NotificationRaised:
		return "to " + e.User + ": " + e.Subject
	case event.SpendingNearedLimit:
		return fmt.Sprintf("budget %d has spent or promised %s of its limit of %s", e.Budget, e.Committed, e.Limit)
	}
	return ""
}
