package view

import (
	"maps"
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

// Users shows the people whom the config or a token names.
type Users struct {
	*Cursor
	state  *cluster.State
	grants *authn.Grants
}

// List returns, by name, those of the wanted whom the config names, who have signed on, or who have a token in force.
func (v *Users) List(wanted func(name string) bool, now time.Time) []*ebbv1.User {
	v.mu.RLock()
	defer v.mu.RUnlock()
	users := map[string]*ebbv1.User{}
	note := func(name string, change func(*ebbv1.User)) {
		if config.IsGroup(name) || !wanted(name) {
			return
		}
		if users[name] == nil {
			users[name] = &ebbv1.User{Name: name}
		}
		change(users[name])
	}
	for _, account := range v.state.Config.Users {
		note(account.Name, func(u *ebbv1.User) { u.UnixUser = account.UnixUser })
	}
	byGroup := map[string][]string{}
	for _, account := range v.state.Directory.All() {
		note(account.User, func(u *ebbv1.User) { u.Groups = account.Groups })
		for _, group := range account.Groups {
			byGroup[config.GroupEntry(group)] = append(byGroup[config.GroupEntry(group)], account.User)
		}
	}
	expand := func(list []string) []string {
		names := slices.Clone(list)
		for _, entry := range list {
			names = append(names, byGroup[entry]...)
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	for _, b := range v.state.Config.Budgets {
		for _, name := range expand(b.Members) {
			note(name, func(u *ebbv1.User) { u.MemberOf = append(u.MemberOf, b.Path) })
		}
		for _, name := range expand(b.Managers) {
			note(name, func(u *ebbv1.User) { u.ManagerOf = append(u.ManagerOf, b.Path) })
		}
	}
	for grant := range v.grants.InForce(now) {
		if role := ebbv1.Role(grant.Role); !grant.Role.OfMachine() &&
			!slices.Contains(users[grant.Subject].GetRoles(), role) {
			note(grant.Subject, func(u *ebbv1.User) { u.Roles = append(u.Roles, role) })
		}
	}
	return codec.Each(slices.Sorted(maps.Keys(users)), func(name string) *ebbv1.User { return users[name] })
}
