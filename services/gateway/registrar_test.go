package gateway

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

func granted(token, user string, role event.Role, expiry time.Time) event.TokenGranted {
	return event.TokenGranted{
		Hash: authn.Token(token).Hash(), Subject: user, Role: role, Actor: "admin", ExpiresAt: expiry,
	}
}

func TestSpentTokensFillNoLimit(t *testing.T) {
	var r Registrar
	fold := func(at time.Time, e event.Event) {
		if err := r.Apply(at, e); err != nil {
			t.Fatal(err)
		}
	}
	own := event.TokenGranted{Hash: authn.Token("own").Hash(), Subject: "admin", Role: event.RoleAdmin}
	fold(noon, own)
	fold(noon, event.TokenRevoked{Hash: own.Hash})
	for round := range 2 {
		now := noon.Add(time.Duration(round) * time.Hour)
		for i := range authn.MaxInForce {
			name := strconv.Itoa(round*authn.MaxInForce + i)
			fold(now, granted(name, name, event.RoleMember, now.Add(time.Hour)))
		}
		if r.grant(now, granted("more", "ada", event.RoleMember, time.Time{})) == nil {
			t.Fatal("a token beyond the limit was granted")
		}
	}
	later := noon.Add(2 * time.Hour)
	if err := r.grant(later, granted("more", "ada", event.RoleMember, time.Time{})); err != nil {
		t.Errorf("with all others expired: %v", err)
	}
	if _, remembered := r.Find(authn.Token("0").Hash()); remembered {
		t.Error("the oldest expired token is still in memory")
	}
	if r.grant(later, own) == nil {
		t.Error("ebb up could grant its revoked token again")
	}
}

func TestAnExpiredTokenIsNoOtherAdmin(t *testing.T) {
	var r Registrar
	lasting := granted("lasting", "admin", event.RoleAdmin, time.Time{})
	for _, g := range []event.TokenGranted{lasting, granted("brief", "ada", event.RoleAdmin, noon.Add(time.Hour))} {
		if err := r.grant(noon, g); err != nil {
			t.Fatal(err)
		}
	}
	if r.revokeOne(noon.Add(time.Hour), authz.Caller{Name: "admin", Role: event.RoleAdmin},
		authn.IDOf(lasting.Hash)) == nil {
		t.Error("the last admin token in force was revoked")
	}
}

func TestARegistrarGoesOnFromASnapshot(t *testing.T) {
	var folded, restored Registrar
	old := granted("old", "ada", event.RoleMember, noon.Add(time.Hour))
	must(0, event.ApplyAll(&folded, noon, []event.Event{
		granted("kept", "bob", event.RoleAdmin, time.Time{}), old, event.TokenRevoked{Hash: old.Hash},
	}))
	saved := must(folded.MarshalBinary())
	must(0, restored.UnmarshalBinary(saved))
	for _, r := range []*Registrar{&folded, &restored} {
		must(0, r.grant(noon, granted("new", "ada", event.RoleMember, time.Time{})))
	}
	if diff := cmp.Diff(folded.Grants, restored.Grants, cmp.AllowUnexported(authn.Grants{})); diff != "" {
		t.Errorf("-folded +restored:\n%s", diff)
	}
}
