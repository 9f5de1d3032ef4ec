package rpc

import (
	"testing"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

func TestMembersLeaveEachOtherAndAnAdminRoomToFold(t *testing.T) {
	var f replayLimit
	admin := authz.Caller{Name: "admin", Role: event.RoleAdmin}
	member := func(name string) authz.Caller { return authz.Caller{Name: name, Role: event.RoleMember} }
	admits := func(c authz.Caller, want bool) {
		t.Helper()
		if err := f.begin(c); (err == nil) != want {
			t.Errorf("%s gets %v", c.Name, err)
		}
	}
	admits(member("ada"), true)
	admits(member("ada"), false)
	admits(member("mia"), true)
	admits(member("sam"), true)
	admits(member("rob"), false)
	admits(admin, true)
	admits(admin, false)
	f.end(member("ada"))
	admits(member("ada"), true)
}
