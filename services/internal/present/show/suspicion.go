package show

import (
	"fmt"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func ofSuspicion(e event.Event) string {
	switch e := e.(type) {
	case event.FailureQuestioned:
		return fmt.Sprintf("attempt %s: it failed right after starting, and node %s may be the cause",
			e.Attempt, e.Node)
	case event.FailureExcused:
		return fmt.Sprintf("attempt %s: it is free, and the job is tried on a node other than %s", e.Attempt, e.Node)
	case event.NodeSuspected:
		return fmt.Sprintf("%s: jobs failed there right after starting, so the jobs of %s avoid it", e.Node, e.User)
	case event.SuspicionConfirmed:
		return fmt.Sprintf("%s: jobs of %s that failed there ran well elsewhere: %s",
			e.Node, e.User, shorten(strings.Join(codec.Each(e.Jobs, work.JobID.String), ","), 60))
	case event.SuspicionLifted:
		return fmt.Sprintf("%s: for %s, because %s", e.Node, e.User, e.Reason)
	}
	return ""
}
