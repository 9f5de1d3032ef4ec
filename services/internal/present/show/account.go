package show

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

func ofAccount(e event.Event, zone *time.Location) string {
	switch e := e.(type) {
	case event.AccountConfirmed:
		return fmt.Sprintf("%s: until %s, in the groups %s",
			e.User, clockIn(zone, codec.EncodeTime(e.ExpiresAt)), shorten(strings.Join(e.Groups, ", "), 60))
	case event.AccountSuspended:
		return e.User + ": " + e.Reason
	case event.AccountRemoved:
		return e.User + ": by " + e.Actor
	}
	return ""
}
