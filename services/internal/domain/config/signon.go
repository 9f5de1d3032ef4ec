package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// groupPrefix marks a group in a budget's members or managers. No user's name has a colon.
const groupPrefix = "group:"

const maxGroupName = 256

// SignOnRules say which OpenID Connect provider vouches for users, and which roles its groups give them.
type SignOnRules struct {
	Issuer, ClientID       string // empty if there is no provider
	Scopes                 []string
	UserClaim, GroupsClaim string
	// RecheckEvery is how often the provider is asked about each user. MaxAge is how long its answer counts.
	RecheckEvery, MaxAge time.Duration

	Admins, Managers, Members, Billing, Auditors []string // groups, sorted
}

// DefaultSignOn returns the rules of a sign_on section that states nothing.
func DefaultSignOn() SignOnRules {
	return SignOnRules{
		Scopes: []string{"email", "offline_access", "profile"}, UserClaim: "preferred_username", GroupsClaim: "groups",
		RecheckEvery: 15 * time.Minute, MaxAge: unit.Day,
	}
}

// Enabled reports whether the cluster has an identity provider.
func (r SignOnRules) Enabled() bool { return r.Issuer != "" }

func (r SignOnRules) settings() []Setting {
	if !r.Enabled() {
		return nil
	}
	var roles []string
	for _, role := range []struct {
		name   string
		groups []string
	}{
		{"admin", r.Admins}, {"manager", r.Managers}, {"member", r.Members}, {"billing", r.Billing}, {"auditor", r.Auditors},
	} {
		if len(role.groups) > 0 {
			roles = append(roles, role.name+": "+flowList(role.groups, Quote))
		}
	}
	return []Setting{
		{"sign_on.issuer", Quote(r.Issuer)},
		{"sign_on.client_id", Quote(r.ClientID)},
		{"sign_on.scopes", flowList(r.Scopes, Quote)},
		{"sign_on.user_claim", Quote(r.UserClaim)},
		{"sign_on.groups_claim", Quote(r.GroupsClaim)},
		{"sign_on.recheck_every", unit.FormatDuration(r.RecheckEvery)},
		{"sign_on.max_age", unit.FormatDuration(r.MaxAge)},
		{"sign_on.roles", flowMapping(roles)},
	}
}

// NamedGroups returns those of some groups that give a role or a place in a budget, sorted.
func (c *Config) NamedGroups(groups []string) []string {
	r := c.SignOn
	roleGroups := slices.Concat(r.Admins, r.Managers, r.Members, r.Billing, r.Auditors)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(groups))), func(group string) bool {
		member := Person{Groups: []string{group}}
		return !slices.Contains(roleGroups, group) &&
			!slices.ContainsFunc(c.Budgets, func(b Budget) bool { return member.In(b.Members) || member.In(b.Managers) })
	})
}

// A Person is a user with their groups at the identity provider.
type Person struct {
	Name   string
	Groups []string
}

// In reports whether a budget's sorted list of members or managers has the person, or one of their groups.
func (p Person) In(list []string) bool {
	has := func(entry string) bool {
		_, found := slices.BinarySearch(list, entry)
		return found
	}
	return has(p.Name) || slices.ContainsFunc(p.Groups, func(group string) bool { return has(GroupEntry(group)) })
}

// GroupEntry returns how a budget's members or managers name a group.
func GroupEntry(group string) string { return groupPrefix + group }

// IsGroup reports whether an entry of a budget's members or managers names a group.
func IsGroup(entry string) bool { return strings.HasPrefix(entry, groupPrefix) }

// ParseMember reads an entry of a budget's members or managers: a user's name, or group:NAME.
func ParseMember(text string) (string, error) {
	if group, isGroup := strings.CutPrefix(text, groupPrefix); isGroup {
		_, err := ParseGroup(group)
		return text, err
	}
	return ParseUser(text)
}

// ParseGroup reads the name of a group at the identity provider.
func ParseGroup(text string) (string, error) {
	if text == "" || len(text) > maxGroupName || text != strings.TrimSpace(text) ||
		strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("expected a group's name of 1 to %d bytes, with no space before or after it", maxGroupName)
	}
	return text, nil
}

func (c *Config) groupWarnings() []string {
	for _, b := range c.Budgets {
		if !c.SignOn.Enabled() && slices.ContainsFunc(slices.Concat(b.Members, b.Managers), IsGroup) {
			return []string{"budget " + b.Path + " lists a group, but without a sign_on section nobody is in any group"}
		}
	}
	return nil
}
