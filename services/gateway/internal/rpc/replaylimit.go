package rpc

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
)

const (
	// maxReplays bounds the calls that fold the log afresh, each of which holds a whole cluster in memory.
	maxReplays = 4
	// maxMemberReplays leaves room for an auditor.
	maxMemberReplays = maxReplays - 1
)

// replayLimit counts those calls. A member has one at a time, so that no one's loop shuts the others out.
type replayLimit struct {
	mu      sync.Mutex
	running int
	members map[string]bool
}

// begin admits a call, which must then be ended.
func (f *replayLimit) begin(c authz.Caller) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	member := !c.SeesAll()
	switch {
	case member && f.members[c.Name]:
		return status.Errorf(codes.ResourceExhausted, "the gateway is folding the log for %s already; try again when that call has ended", c.Name)
	case f.running == maxReplays || (member && len(f.members) == maxMemberReplays):
		return status.Errorf(codes.ResourceExhausted, "the gateway is folding the log for %d other calls; try again when one has ended", f.running)
	}
	if f.members == nil {
		f.members = map[string]bool{}
	}
	if f.running++; member {
		f.members[c.Name] = true
	}
	return nil
}

func (f *replayLimit) end(c authz.Caller) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.running--; !c.SeesAll() {
		delete(f.members, c.Name)
	}
}
