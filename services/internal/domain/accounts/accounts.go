// Package accounts keeps the identity provider's latest information about each user who has signed on.
package accounts

import (
	"maps"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// An Account is the provider's latest word on a user. A suspended one has no groups and no expiry time.
type Account = event.AccountConfirmed

// A Directory has the accounts by user. The zero Directory has none.
type Directory struct{ byUser map[string]Account }

// Of returns the directory of some accounts.
func Of(all []Account) (d Directory) {
	for _, a := range all {
		d.Apply(a)
	}
	return d
}

// Apply folds one event.
func (d *Directory) Apply(e event.Event) {
	switch e := e.(type) {
	case event.AccountConfirmed:
		if d.byUser == nil {
			d.byUser = map[string]Account{}
		}
		d.byUser[e.User] = e
	case event.AccountSuspended:
		if a, known := d.byUser[e.User]; known {
			d.byUser[e.User] = Account{User: a.User, Issuer: a.Issuer, Subject: a.Subject}
		}
	case event.AccountRemoved:
		delete(d.byUser, e.User)
	}
}

// Get returns a user's account, and whether they have one.
func (d *Directory) Get(user string) (Account, bool) {
	a, known := d.byUser[user]
	return a, known
}

// Len returns the number of accounts.
func (d *Directory) Len() int { return len(d.byUser) }

// All returns the accounts, by user.
func (d *Directory) All() []Account {
	return slices.SortedFunc(maps.Values(d.byUser), func(a, b Account) int { return strings.Compare(a.User, b.User) })
}

// Person returns a user with their groups.
func (d *Directory) Person(user string) config.Person {
	return config.Person{Name: user, Groups: d.byUser[user].Groups}
}

// Roles returns the roles that an account's groups give it, with the default for a login first.
func Roles(rules config.SignOnRules, a Account) (roles []event.Role) {
	add := func(role event.Role, groups []string) {
		inGroup := slices.ContainsFunc(a.Groups, func(group string) bool { return slices.Contains(groups, group) })
		if inGroup && a.Issuer == rules.Issuer {
			roles = append(roles, role)
		}
	}
	add(event.RoleAdmin, rules.Admins)
	add(event.RoleManager, rules.Managers)
	add(event.RoleMember, rules.Members)
	add(event.RoleBilling, rules.Billing)
	add(event.RoleAuditor, rules.Auditors)
	return roles
}

// MayActAs reports whether an account's groups give it all the rights of a role.
func MayActAs(rules config.SignOnRules, a Account, role event.Role) bool {
	return slices.ContainsFunc(Roles(rules, a), func(held event.Role) bool { return held.Includes(role) })
}
