package rpc

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
)

const (
	// maxReplays bounds the calls that replay the log from its start, each of which holds a whole cluster in memory.
	maxReplays = 4
	// maxMemberReplays leaves room for an auditor.
	maxMemberReplays = maxReplays - 1
)

// replayLimit counts the replays under way. A member has one at a time, so that no one's loop shuts the others out.
type replayLimit struct {
	mu      sync.Mutex
	running int
	members map[string]bool
}

// begin admits a call, which must then be ended.
func (l *replayLimit) begin(c authz.Caller) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	member := !c.SeesAll()
	switch {
	case member && l.members[c.Name]:
		return status.Errorf(codes.ResourceExhausted,
			"the gateway is already replaying the event log for %s; try again when that call has ended", c.Name)
	case l.running == maxReplays || (member && len(l.members) == maxMemberReplays):
		return status.Errorf(codes.ResourceExhausted,
			"the gateway is replaying the event log for %d other calls; try again when one has ended", l.running)
	}
	if l.members == nil {
		l.members = map[string]bool{}
	}
	l.running++
	if member {
		l.members[c.Name] = true
	}
	return nil
}

func (l *replayLimit) end(c authz.Caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	if !c.SeesAll() {
		delete(l.members, c.Name)
	}
}
